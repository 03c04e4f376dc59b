import { getOrAdd } from '#common/collections';
import { MIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import { deferred } from '#common/runtime/waiting';
import { ActiveTenants } from './active-tenants.ts';

const TURN_BYTES = MIB;

interface Lane {
  takenBytes: number;
  /** No longer than the tenant has connections, since one that waits is not read. */
  readonly waiting: { readonly sizeBytes: number; readonly go: () => void }[];
}

/**
 * Shares the worker's one thread. Left alone, the event loop gives each connection a turn, so a tenant with many would
 * keep another's every request waiting. While tenants compete, each begins about the same bytes in a turn of the loop.
 */
export class Pacer {
  readonly #clock: Clock;
  readonly #active: ActiveTenants;
  readonly #lanes = new Map<string, Lane>();

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#active = new ActiveTenants(clock);
  }

  /** Gives a promise only if the push has to wait. */
  admit(tenant: string, sizeBytes: number): Promise<void> | undefined {
    this.#active.touch(tenant);
    if (this.#active.count < 2) return undefined;
    if (this.#lanes.size === 0) this.#clock.nextTurn(this.#turn.bind(this));
    const lane = getOrAdd(this.#lanes, tenant, () => ({ takenBytes: 0, waiting: [] }));
    if (lane.takenBytes < TURN_BYTES) {
      lane.takenBytes += sizeBytes;
      return undefined;
    }
    const { promise, resolve } = deferred();
    lane.waiting.push({ sizeBytes, go: resolve });
    return promise;
  }

  /** A reader is not paced, but is among those that writers make way for. */
  reading(tenant: string): void {
    this.#active.touch(tenant);
  }

  #turn(): void {
    for (const [tenant, lane] of this.#lanes) {
      if (lane.waiting.length === 0) this.#lanes.delete(tenant);
      for (lane.takenBytes = 0; lane.takenBytes < TURN_BYTES && lane.waiting.length > 0;) {
        const { sizeBytes, go } = lane.waiting.shift()!;
        lane.takenBytes += sizeBytes;
        go();
      }
    }
    if (this.#lanes.size > 0) this.#clock.nextTurn(this.#turn.bind(this));
  }
}
