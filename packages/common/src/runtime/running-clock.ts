import type { Clock, Timer } from './clock.ts';

const TICK_MS = 200;
/** A timer that is later than this was held up by a stall. */
const SLACK_MS = 50;
/** After a stall, what has arrived meanwhile gets this long to be read before a deadline passes. */
const GRACE_MS = 100;

const derived = new WeakMap<Clock, Clock>();

/**
 * The time in which this thread could act, for every deadline that another party must meet. A stall of any length,
 * from computing or from a signal, counts as a quarter of a second at most. It is told by late timers, so any clock
 * will do. Work that others expect on time, such as a heartbeat, belongs on the underlying clock.
 */
export function runningClock(clock: Clock): Clock {
  let running = derived.get(clock);
  if (!running) {
    running = new RunningClock(clock);
    derived.set(clock, running).set(running, running);
  }
  return running;
}

class RunningClock implements Clock {
  readonly #base: Clock;
  /** The total of the stalls before the last tick. */
  #stalledMs = 0;
  /** This is undefined while nobody uses the clock, which then costs no wake-ups. */
  #tickedAt: number | undefined;
  #readSinceTick = false;
  #timers = 0;

  constructor(base: Clock) {
    this.#base = base;
  }

  now(): number {
    const now = this.#base.now();
    this.#readSinceTick = true;
    if (this.#tickedAt === undefined) this.#awaitTick(now);
    return now - this.#stalledBy(now);
  }

  wallTime(): number {
    return this.#base.wallTime();
  }

  nextTurn(action: () => void): void {
    this.#base.nextTurn(action);
  }

  after(delayMs: number, action: () => void, options?: { background: boolean }): Timer {
    const dueAt = this.now() + delayMs;
    let graceMs = Math.min(delayMs, GRACE_MS);
    let timer: Timer | undefined;
    const cancel = (): void => {
      if (timer) this.#timers--;
      timer?.cancel();
      timer = undefined;
    };
    const wait = (waitMs: number): void => {
      const expectedAt = this.#base.now() + waitMs;
      const wake = (): void => {
        const leftMs = dueAt - this.now();
        if (graceMs > 0 && this.#base.now() > expectedAt + SLACK_MS) {
          wait(Math.max(leftMs, graceMs));
          graceMs = 0;
        } else if (leftMs >= 1) wait(leftMs);
        else {
          cancel();
          action();
        }
      };
      timer = this.#base.after(waitMs, wake, options);
    };
    this.#timers++;
    wait(delayMs);
    return { cancel };
  }

  #stalledBy(now: number): number {
    return this.#stalledMs + Math.max(now - this.#tickedAt! - TICK_MS - SLACK_MS, 0);
  }

  #awaitTick(now: number): void {
    this.#tickedAt = now;
    this.#base.after(TICK_MS, this.#tick, { background: true });
  }

  readonly #tick = (): void => {
    const now = this.#base.now();
    this.#stalledMs = this.#stalledBy(now);
    if (this.#timers > 0 || this.#readSinceTick) this.#awaitTick(now);
    else this.#tickedAt = undefined;
    this.#readSinceTick = false;
  };
}
