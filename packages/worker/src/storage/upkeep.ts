import { parseId } from '#common/protocol/ids';
import { type Clock, every, type Timer } from '#common/runtime/clock';
import type { Storage } from './storage.ts';
import type { Store } from './store.ts';

const MAX_FLUSH_TICK_MS = 1000;

export interface UpkeepOptions {
  readonly maxAgeMs: number;
  readonly checkEveryMs: number;
  /** Whether healthy directories are probed too. One that is out of service always is, so that it can return. */
  readonly monitor: boolean;
  readonly leftoverAgeMs: number;
  readonly emptyLeftoverAgeMs: number;
  readonly leftoversPerSweep: number;
}

/** The periodic work on every store: flushes by age, health checks, and the removal of leftovers. */
export function startUpkeep(storage: Storage, clock: Clock, options: UpkeepOptions): Timer[] {
  const flushTickMs = Math.min(MAX_FLUSH_TICK_MS, options.maxAgeMs / 2);
  return storage.stores.flatMap((store) => [
    every(clock, flushTickMs, () => {
      store.flushQueue.tick(flushTickMs);
    }),
    every(clock, options.checkEveryMs, () => {
      if (options.monitor || store.health.state !== 'healthy') void store.health.check();
      store.retryRemovals();
      if (storage.state === undefined) return;
      removeLeftovers(store, storage.state, options);
      if (store.health.state !== 'failed') void store.scrubUnchecked();
    }),
  ]);
}

/** Leftovers are the shuffles of other master states, which nobody will ever say to delete. */
function removeLeftovers(store: Store, state: string, options: UpkeepOptions): void {
  let allowance = options.leftoversPerSweep;
  for (const shuffle of [...store.shuffles.values()]) {
    const empty = shuffle.segments.count === 0 && shuffle.pooled.length === 0;
    const ageMs = store.clock.wallTime() - shuffle.usedAt;
    if (parseId(shuffle.id)!.state === state) continue;
    if (empty ? ageMs < options.emptyLeftoverAgeMs : ageMs < options.leftoverAgeMs || allowance-- <= 0)
      continue;
    store.log.info(
      { shuffle: shuffle.id },
      `removing a shuffle that no master claims from ${store.directory.base}`,
    );
    store.deleteShuffle(shuffle);
  }
}
