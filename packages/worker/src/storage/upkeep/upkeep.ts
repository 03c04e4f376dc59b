import { every, type Timer } from '#common/runtime/clock';
import type { Store, StoreOptions } from '../store.ts';
import type { StoredShuffle } from '../stored-shuffle.ts';
import { startBackgroundScrub } from './background-scrub.ts';

const MAX_FLUSH_TICK_MS = 1000;
const MAKE_ROOM_MS = 500;
/** Leftovers give way when less than this share of the disk is left for new data. */
const LEAST_ROOM = 1 / 50;

export interface UpkeepOptions extends Pick<StoreOptions, 'clock' | 'logs' | 'metrics' | 'maxAgeMs'> {
  readonly checkEveryMs: number;
  /** Whether healthy directories are probed too. One that is out of service always is, so that it can return. */
  readonly monitor: boolean;
  readonly leftoverAgeMs: number;
  readonly emptyLeftoverAgeMs: number;
  readonly leftoversPerSweep: number;
  readonly scrubEveryMs: number;
  readonly scrubBytesPerSecond: () => number;
}

/**
 * Starts a store's periodic work: flushes by age, health checks, scrubs, and freeing what nobody can read. Leftovers are
 * the shuffles of master states other than `masterState`, which nobody will ever say to delete.
 */
export function startUpkeep(
  store: Store,
  masterState: () => string | undefined,
  options: UpkeepOptions,
): Timer[] {
  const { clock, logs, metrics } = options;
  const { space, health, medium } = store;
  const leftovers = (): StoredShuffle[] => {
    const state = masterState();
    return state === undefined ? [] : [...store.shuffles.values()].filter(({ id }) => !id.startsWith(state));
  };
  const remove = (shuffle: StoredShuffle): void => {
    logs.files.info({ shuffle: shuffle.id }, `removing a shuffle that no master claims from ${medium.name}`);
    store.drop(shuffle);
  };

  const expireLeftovers = (): void => {
    let left = options.leftoversPerSweep;
    for (const shuffle of leftovers()) {
      const ageMs = clock.wallTime() - shuffle.usedAt;
      const empty = shuffle.usage().occupiedBytes === 0;
      if (empty ? ageMs >= options.emptyLeftoverAgeMs : ageMs >= options.leftoverAgeMs && left-- > 0)
        remove(shuffle);
    }
  };

  // A store that is short of space frees what it can at once, and soon notices what others free on its disk.
  const makeRoom = (): void => {
    void store.reclaim();
    space.measureSoon();
    if (health.state === 'full' && health.hasRoom) void health.check();
    let wantedBytes = (space.totalBytes * LEAST_ROOM) / store.directory.plan.sharers - space.usableBytes;
    if (medium.removing || (wantedBytes <= 0 && health.hasRoom)) return;
    wantedBytes = Math.max(0, wantedBytes);
    for (const shuffle of leftovers().sort((a, b) => a.usedAt - b.usedAt)) {
      wantedBytes -= shuffle.usage().occupiedBytes;
      remove(shuffle);
      if (wantedBytes < 0) return;
    }
  };

  const flushTickMs = Math.min(MAX_FLUSH_TICK_MS, options.maxAgeMs / 2);
  return [
    every(clock, flushTickMs, () => store.flushQueue.tick(flushTickMs)),
    every(clock, MAKE_ROOM_MS, () => {
      if (health.state === 'full' || (space.tight && health.state !== 'failed')) makeRoom();
    }),
    startBackgroundScrub({
      clock,
      log: logs.files,
      intervalMs: options.scrubEveryMs,
      bytesPerSecond: () => (health.state === 'failed' ? 0 : options.scrubBytesPerSecond()),
      copies: () => store.copies(),
      patrol: (copy) => store.shuffles.get(copy.key.shuffle)!.scrubber.patrol(copy),
      counted: (sizeBytes) => metrics.scrubbedBytes.inc(sizeBytes),
    }),
    every(clock, options.checkEveryMs, () => {
      if (options.monitor || health.state !== 'healthy') void health.check();
      medium.retryRemovals();
      void store.reclaim();
      expireLeftovers();
      if (masterState() !== undefined && health.state !== 'failed') void store.scrubUnchecked();
    }),
  ];
}
