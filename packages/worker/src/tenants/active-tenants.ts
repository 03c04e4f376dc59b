import type { Clock } from '#common/runtime/clock';

const ACTIVE_MS = 2000;

/** The tenants that have asked for something lately, and so compete. */
export class ActiveTenants {
  readonly #clock: Clock;
  /** The longest silent first. */
  readonly #heardAt = new Map<string | undefined, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The count is as of the last call of `touch`. */
  get count(): number {
    return this.#heardAt.size;
  }

  touch(tenant: string | undefined): void {
    const now = this.#clock.now();
    this.#heardAt.delete(tenant);
    this.#heardAt.set(tenant, now);
    for (const [other, heardAt] of this.#heardAt) {
      if (now - heardAt < ACTIVE_MS) return;
      this.#heardAt.delete(other);
    }
  }
}
