import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { messageOf, ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { isProtected } from '#common/settings/sign-in-keys';

/** A sign-in makes up to three requests, within the 10 s that its own caller waits. */
export const PROVIDER_MS = 3000;

interface FetchOptions {
  readonly method?: string;
  readonly headers?: Record<string, string> | Headers;
  readonly body?: unknown;
}

export type ProviderFetch = (url: string, options?: FetchOptions) => Promise<Response>;

/** The code is not UNAVAILABLE, which would have a caller send the same password or one-time code again. */
export function providerDown(what: string, cause: unknown): ShoalError {
  return new ShoalError('TIMEOUT', `${what} cannot be reached: ${messageOf(cause) || 'no connection'}`);
}

/** Node's own `fetch` cannot be given authorities. This one follows no redirect, and bounds the wait and the answer. */
export function providerFetch(authorities: () => string | undefined): ProviderFetch {
  return async (address, { method, headers, body } = {}) => {
    const url = new URL(address);
    const signal = AbortSignal.timeout(PROVIDER_MS);
    try {
      if (!isProtected(url)) throw new Error('beyond loopback it must use HTTPS');
      const request = (url.protocol === 'https:' ? https : http).request(url, {
        method,
        headers: Object.fromEntries(new Headers(headers)),
        ca: authorities(),
        agent: false,
        signal,
      });
      request.end(body instanceof URLSearchParams ? body.toString() : undefined);
      const [answer] = (await once(request, 'response')) as [http.IncomingMessage];
      request.on('error', (error) => answer.destroy(error));
      let text = '';
      for await (const part of answer.setEncoding('utf8'))
        if ((text += part as string).length > MIB) throw new Error('its answer is longer than 1 MiB');
      const status = answer.statusCode!;
      if (status >= 500) throw new Error(`it answers with status ${status}`);
      return new Response(text || null, { status, headers: answer.headers as Record<string, string> });
    } catch (cause) {
      const what = `the identity provider at ${url.origin}`;
      throw providerDown(what, signal.aborted ? `no answer in ${PROVIDER_MS / 1000} s` : cause);
    }
  };
}
