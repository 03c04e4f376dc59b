import type { Clock } from '#common/runtime/clock';

export const TICK_MS = 250;

/**
 * The time for which this master has been able to listen. Timeouts are measured in it, so that a master that
 * was stopped or frozen blames nobody for the silence.
 */
export class Uptime {
  readonly #clock: Clock;
  #tickedAt: number;
  #countedMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#tickedAt = clock.now();
  }

  now(): number {
    return this.#countedMs + Math.min(this.#clock.now() - this.#tickedAt, 2 * TICK_MS);
  }

  tick(): void {
    this.#countedMs = this.now();
    this.#tickedAt = this.#clock.now();
  }
}
