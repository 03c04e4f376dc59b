import type { Clock } from '#common/runtime/clock';
import { ActiveTenants } from '../../tenants/active-tenants.ts';

/** How much of one pool each tenant holds, and whether that is its share. */
export class PoolShares {
  readonly #capacityBytes: number;
  readonly #active: ActiveTenants;
  readonly #held = new Map<string | undefined, number>();

  constructor(capacityBytes: number, clock: Clock) {
    this.#capacityBytes = capacityBytes;
    this.#active = new ActiveTenants(clock);
  }

  asked(tenant: string | undefined): void {
    this.#active.touch(tenant);
  }

  held(tenant: string | undefined): number {
    return this.#held.get(tenant) ?? 0;
  }

  add(tenant: string | undefined, bytes: number): void {
    const held = this.held(tenant) + bytes;
    if (held > 0) this.#held.set(tenant, held);
    else this.#held.delete(tenant);
  }

  /** A tenant on its own has no limit. Shares are of half the pool, since the rest is on its way to disk. */
  hasItsShare(tenant: string | undefined): boolean {
    const tenants = this.#active.count;
    return tenants > 1 && this.held(tenant) >= this.#capacityBytes / (2 * tenants);
  }
}
