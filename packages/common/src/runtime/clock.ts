export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Milliseconds that only go forward, from no fixed origin. */
  now(): number;
  /** Milliseconds since 1970, to compare with the times of files. */
  wallTime(): number;
  /** A background timer does not keep the process alive. */
  after(delayMs: number, action: () => void, options?: { background: boolean }): Timer;
  /** Runs an action once the I/O that is ready now has been handled. */
  nextTurn(action: () => void): void;
}

/** Node runs a longer timer at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
  nextTurn: (action) => void setImmediate(action),
  after(delayMs, action, options) {
    const timeout = setTimeout(action, Math.min(Math.max(delayMs, 0), MAX_DELAY_MS));
    if (options?.background) timeout.unref();
    return {
      cancel() {
        clearTimeout(timeout);
      },
    };
  },
};

/** Repeats an action in the background. A stalled process runs it once when it wakes, not once per period. */
export function every(clock: Clock, periodMs: number, action: () => void): Timer {
  const tick = (): void => {
    timer = clock.after(periodMs, tick, { background: true });
    action();
  };
  let timer = clock.after(periodMs, tick, { background: true });
  return {
    cancel() {
      timer.cancel();
    },
  };
}
