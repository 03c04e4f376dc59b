import { parseId } from '#common/protocol/ids';
import { type Clock, every, type Timer } from '#common/runtime/clock';
import { BackgroundScrub } from './background-scrub.ts';
import type { Storage } from './storage.ts';
import type { Store } from './store.ts';
import type { StoredShuffle } from './stored-shuffle.ts';

const MAX_FLUSH_TICK_MS = 1000;
const MAKE_ROOM_MS = 500;
/** Leftovers give way when less than this share of the disk is left for new data. */
const LEAST_ROOM = 1 / 50;

export interface UpkeepOptions {
  readonly maxAgeMs: number;
  readonly checkEveryMs: number;
  /** Whether healthy directories are probed too. One that is out of service always is, so that it can return. */
  readonly monitor: boolean;
  readonly leftoverAgeMs: number;
  readonly emptyLeftoverAgeMs: number;
  readonly leftoversPerSweep: number;
  readonly scrubEveryMs: number;
  readonly scrubBytesPerSecond: () => number;
}

/** The periodic work on every store: flushes by age, health checks, scrubs, and freeing what nobody can read. */
export function startUpkeep(storage: Storage, clock: Clock, options: UpkeepOptions): Timer[] {
  const flushTickMs = Math.min(MAX_FLUSH_TICK_MS, options.maxAgeMs / 2);
  return storage.stores.flatMap((store) => [
    every(clock, flushTickMs, () => {
      store.flushQueue.tick(flushTickMs);
    }),
    every(clock, MAKE_ROOM_MS, () => {
      if (store.space.tight || store.health.state === 'full') makeRoom(store, storage.state);
    }),
    new BackgroundScrub(store, {
      intervalMs: options.scrubEveryMs,
      bytesPerSecond: options.scrubBytesPerSecond,
    }),
    every(clock, options.checkEveryMs, () => {
      if (options.monitor || store.health.state !== 'healthy') void store.health.check();
      store.retryRemovals();
      void store.reclaim();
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
    removeLeftover(shuffle);
  }
}

/** A store that is short of space frees what it can at once, and soon notices what others free on its disk. */
function makeRoom(store: Store, state: string | undefined): void {
  const { space, health, directory } = store;
  if (health.state === 'failed') return;
  void store.reclaim();
  space.measureSoon();
  if (health.state === 'full' && health.hasRoom) void health.check();
  const wantedBytes = (space.totalBytes * LEAST_ROOM) / directory.plan.sharers - space.usableBytes;
  if (state === undefined || store.removing || (wantedBytes <= 0 && health.hasRoom)) return;
  const leftovers = [...store.shuffles.values()].filter(({ id }) => !id.startsWith(state));
  let freedBytes = 0;
  for (const shuffle of leftovers.sort((a, b) => a.usedAt - b.usedAt)) {
    freedBytes += shuffle.occupiedBytes;
    removeLeftover(shuffle);
    if (freedBytes > Math.max(0, wantedBytes)) return;
  }
}

function removeLeftover(shuffle: StoredShuffle): void {
  const { store } = shuffle;
  store.log.info(
    { shuffle: shuffle.id },
    `removing a shuffle that no master claims from ${store.directory.base}`,
  );
  store.deleteShuffle(shuffle);
}
