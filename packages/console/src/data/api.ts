export type * from '#common/protocol/generated/messages';

const TOKEN = 'shoal-token';
/** Above the 10 s for which a master waits for a leader. */
const REQUEST_MS = 15_000;

/** Relative, so that the console also works under a proxy's path. */
export const API = new URL('api/v1/', location.href);

export class ApiError extends Error {
  readonly code: string;

  constructor({ code, message }: { code: string; message: string }) {
    super(message);
    this.code = code;
  }
}

/** It lasts as long as the tab. */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN),
  set: (value: string): void => sessionStorage.setItem(TOKEN, value),
  clear: (): void => sessionStorage.removeItem(TOKEN),
};

/** Rejects only with an `ApiError`. */
export async function request<T>(path: string, method = 'GET', body?: object): Promise<T> {
  const headers = {
    'content-type': 'application/json',
    ...(token.get() && { authorization: `Bearer ${token.get()}` }),
  };
  let [ok, answer]: [boolean, unknown] = [
    false,
    { code: 'UNAVAILABLE', message: 'the master does not answer' },
  ];
  try {
    const signal = AbortSignal.timeout(REQUEST_MS);
    const response = await fetch(new URL(path, API), { method, headers, body: JSON.stringify(body), signal });
    [ok, answer] = [response.ok, (await response.json()) as unknown];
  } catch {
    // The browser's own words, "Failed to fetch", say no more.
  }
  if (ok) return answer as T;
  throw new ApiError(answer as ApiError);
}

/** A path whose parts stay text, as in path`workers/${id}`. */
export function path(literals: TemplateStringsArray, ...parts: string[]): string {
  return String.raw({ raw: literals }, ...parts.map(encodeURIComponent));
}
