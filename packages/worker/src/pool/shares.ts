import type { Clock } from '#common/runtime/clock';

/** A tenant counts as competing for this long after it last asked for room. */
const ACTIVE_MS = 2000;

/** How much of one pool each tenant holds, and whether that is its share. */
export class PoolShares {
  readonly #capacityBytes: number;
  readonly #clock: Clock;
  readonly #held = new Map<string | undefined, number>();
  /** The longest silent first. */
  readonly #askedAt = new Map<string | undefined, number>();

  constructor(capacityBytes: number, clock: Clock) {
    this.#capacityBytes = capacityBytes;
    this.#clock = clock;
  }

  asked(tenant: string | undefined): void {
    const now = this.#clock.now();
    this.#askedAt.delete(tenant);
    this.#askedAt.set(tenant, now);
    for (const [other, askedAt] of this.#askedAt) {
      if (now - askedAt < ACTIVE_MS) return;
      this.#askedAt.delete(other);
    }
  }

  held(tenant: string | undefined): number {
    return this.#held.get(tenant) ?? 0;
  }

  add(tenant: string | undefined, bytes: number): void {
    const held = this.held(tenant) + bytes;
    if (held > 0) this.#held.set(tenant, held);
    else this.#held.delete(tenant);
  }

  /** Never true of a tenant on its own. Shares are of half the pool, since the rest is on its way to disk. */
  hasItsShare(tenant: string | undefined): boolean {
    const tenants = this.#askedAt.size;
    return tenants > 1 && this.held(tenant) >= this.#capacityBytes / (2 * tenants);
  }
}
