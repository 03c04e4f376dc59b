import { ShoalError } from '../errors.ts';
import type { Clock } from './clock.ts';
import { runningClock } from './running-clock.ts';

/** Shoal aborts its own signals with the error to throw. A caller's reason becomes the cause of one. */
export function abortError(signal: AbortSignal): ShoalError {
  const reason: unknown = signal.reason;
  if (reason instanceof ShoalError) return reason;
  return new ShoalError('ABORTED', 'the call was aborted by its signal', { cause: reason });
}

export function checkAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortError(signal);
}

/** Stops waiting when the signal aborts. The work itself goes on. */
export async function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  let onAbort = (): void => undefined;
  const aborted = new Promise<never>((_, reject) => {
    onAbort = (): void => {
      reject(abortError(signal));
    };
  });
  if (signal.aborted) onAbort();
  else signal.addEventListener('abort', onAbort);
  try {
    return await Promise.race([aborted, work]);
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}

/** Stops waiting after `timeoutMs` of running time. The work itself goes on. */
export async function within<T>(clock: Clock, timeoutMs: number, what: string, work: Promise<T>): Promise<T> {
  const expiry = deferred<never>();
  const timer = runningClock(clock).after(timeoutMs, () => {
    expiry.reject(new ShoalError('TIMEOUT', `${what} took more than ${seconds(timeoutMs)}`));
  });
  try {
    return await Promise.race([work, expiry.promise]);
  } finally {
    timer.cancel();
  }
}

/** A pause blames nobody, so a stall counts towards it unless the clock is a running one. */
export async function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  const { promise, resolve } = deferred();
  const timer = clock.after(delayMs, resolve);
  try {
    await abortable(promise, signal);
  } finally {
    timer.cancel();
  }
}

export function seconds(durationMs: number): string {
  return `${Math.round(durationMs / 10) / 100} s`;
}

export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
  readonly reject: (error: Error) => void;
}

/** A promise settled from outside. Its rejection may come before anyone awaits it. */
export function deferred<T = void>(): Deferred<T> {
  let settle: Omit<Deferred<T>, 'promise'>;
  const promise = new Promise<T>((resolve, reject) => (settle = { resolve, reject }));
  promise.catch(ignore);
  return { promise, ...settle! };
}

/** Drops a rejection that is reported elsewhere, or whose work is only a courtesy. */
export function ignore(): void {
  // Nothing to do.
}

/** Wakes those who wait for some state to change. Each checks its own condition again. Timeouts are in running time. */
export class Wakeup {
  readonly #clock: Clock;
  readonly #waiters = new Set<(woken: boolean) => void>();

  constructor(clock: Clock) {
    this.#clock = runningClock(clock);
  }

  /** Gives false if `timeoutMs` passed first. */
  async wait(timeoutMs: number, signal?: AbortSignal): Promise<boolean> {
    const { promise, resolve } = deferred<boolean>();
    const timer = this.#clock.after(timeoutMs, () => {
      resolve(false);
    });
    this.#waiters.add(resolve);
    try {
      return await abortable(promise, signal);
    } finally {
      timer.cancel();
      this.#waiters.delete(resolve);
    }
  }

  /** Gives false if the condition did not come true within `timeoutMs`. */
  async until(condition: () => boolean, timeoutMs: number, signal?: AbortSignal): Promise<boolean> {
    const deadline = this.#clock.now() + timeoutMs;
    while (!condition()) {
      if (!(await this.wait(deadline - this.#clock.now(), signal))) return condition();
    }
    return true;
  }

  notify(): void {
    for (const wake of this.#waiters) wake(true);
  }
}

/**
 * Runs a task once for many callers. Those who ask while it runs share the next run, since the current one
 * may have started before whatever made them ask.
 */
export function coalesce<T>(task: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let queued: Promise<T> | undefined;
  return () => {
    if (!queued) {
      queued = running.then(() => {
        queued = undefined;
        return task();
      });
      running = queued.catch(ignore);
    }
    return queued;
  };
}

/** Resolves once the I/O that is ready now has been handled. */
export function nextTurn(clock: Clock): Promise<void> {
  return new Promise((resolve) => clock.nextTurn(resolve));
}
