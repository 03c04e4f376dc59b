import type { Clock } from '#common/runtime/clock';

/** A batch in a plan costs about 32 bytes. */
const MAX_BATCHES = 2_000_000;
const CURSOR_BATCHES = 160;
const IDLE_MS = 600_000;

/** All connections' cursors. Those unused for longest are closed, and a reader that is still there resumes on a new one. */
export class OpenPlans {
  readonly #clock: Clock;
  /** The key is the function that closes the plan. The longest unused comes first. */
  readonly #plans = new Map<() => void, { readonly batches: number; readonly usedAt: number }>();
  #batches = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  used(close: () => void, planned: number): void {
    this.forget(close);
    const batches = Math.min(planned + CURSOR_BATCHES, MAX_BATCHES);
    this.#plans.set(close, { batches, usedAt: this.#clock.now() });
    this.#batches += batches;
    this.trim();
  }

  forget(close: () => void): void {
    this.#batches -= this.#plans.get(close)?.batches ?? 0;
    this.#plans.delete(close);
  }

  trim(): void {
    for (const [close, { usedAt }] of this.#plans) {
      if (this.#batches <= MAX_BATCHES && this.#clock.now() - usedAt < IDLE_MS) return;
      this.forget(close);
      close();
    }
  }
}
