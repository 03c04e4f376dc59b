import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { type ApiError, request } from './api.ts';
import { LiveContext } from './use-live.ts';

/** A request waits this many times as long as the last one took, so that a costly page cannot keep a master busy. */
const REST_FACTOR = 10;
const MAX_REST_MS = 10_000;

export interface Resource<T> {
  /** While another path loads, it is still the last one's. */
  readonly value?: T;
  readonly error?: ApiError;
  readonly reload: () => void;
}

/** Fetches a path, and again with the live statistics while the page is visible. */
export function useResource<T>(path: string): Resource<T> {
  const [state, setState] = useState<Omit<Resource<T>, 'reload'>>({});
  const pace = useRef({ latest: 0, dueAt: Infinity }).current;
  const reload = (): void => {
    const [mine, started] = [++pace.latest, performance.now()];
    const settle = (next: typeof state): void => {
      if (mine !== pace.latest) return;
      pace.dueAt = performance.now() + Math.min(MAX_REST_MS, (performance.now() - started) * REST_FACTOR);
      setState((last) => (next.error?.code === 'UNAVAILABLE' ? { ...last, ...next } : next));
    };
    pace.dueAt = Infinity;
    request<T>(path).then(
      (value) => settle({ value }),
      (error: ApiError) => settle({ error }),
    );
  };
  useEffect(reload, [path]);
  useEffect(() => {
    if (!document.hidden && performance.now() >= pace.dueAt) reload();
  }, [useContext(LiveContext).overview]);
  return { ...state, reload };
}
