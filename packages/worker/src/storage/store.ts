import { join } from 'node:path';
import type { Logger } from 'pino';
import { getOrAdd, sum } from '#common/collections';
import { messageOf } from '#common/errors';
import type { StoreReport } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { Random } from '#common/runtime/random';
import { coalesce, ignore } from '#common/runtime/waiting';
import type { LiveSettings } from '#common/settings/live';
import type { Disk } from '../disk/disk.ts';
import type { WorkerMetrics } from '../metrics.ts';
import { Arena, type Claim, type Lease } from '../pool/arena.ts';
import type { Copy } from './copy.ts';
import type { Directory } from './directory.ts';
import { DiskSpace } from './disk-space.ts';
import { FlushQueue } from './flush-queue.ts';
import { IndexCache } from './index-cache.ts';
import { ManifestCache } from './manifest-cache.ts';
import { reclaim } from './reclaim.ts';
import { recover } from './recovery.ts';
import { scrub } from './scrub.ts';
import { removeSegments, Segments } from './segments.ts';
import { StoreHealth } from './store-health.ts';
import { type IoLimits, StoreIo } from './store-io.ts';
import { StoredShuffle } from './stored-shuffle.ts';

export interface StoreOptions {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly random: Random;
  readonly live: LiveSettings;
  readonly metrics: WorkerMetrics;
  readonly buffers: number;
  readonly bufferBytes: number;
  /** For each of the index and manifest caches. */
  readonly cacheBytes: number;
  readonly maxAgeMs: number;
  readonly watermarkBytes: () => number | undefined;
  readonly createTries: number;
  readonly io: IoLimits;
  readonly healthChanged: (store: Store) => void;
}

/** At most about what a batch adds to its block's index and summary. */
const BATCH_OVERHEAD_BYTES = 100;

/** One directory with a stable id: its share of the pool, its flush queue, and the shuffles that it holds. */
export class Store {
  readonly id: string;
  readonly directory: Directory;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: WorkerMetrics;
  readonly arena: Arena;
  readonly space: DiskSpace;
  readonly health: StoreHealth;
  readonly io: StoreIo;
  readonly index: IndexCache;
  readonly manifests: ManifestCache;
  readonly flushQueue: FlushQueue;
  readonly shuffles = new Map<string, StoredShuffle>();
  /** Reads back, one at a time, the copies that a loss of power may have left holes in. */
  readonly scrubUnchecked = coalesce(async () => {
    for (const copy of this.copies()) {
      if (copy.unchecked && !copy.dropped && !this.#closing) await scrub(copy).catch(ignore);
    }
  });
  /** Gives back the space that nobody can read in shuffles that live on. */
  readonly reclaim = coalesce(async () => {
    for (const shuffle of [...this.shuffles.values()]) {
      if (shuffle.wasteful.size === 0 || this.#closing || this.health.state === 'failed') continue;
      await reclaim(shuffle).catch((error: unknown) => {
        if (shuffle.copies.size > 0)
          this.log.warn(`cannot free space in shuffle ${shuffle.id}: ${messageOf(error)}`);
      });
    }
  });
  /** What its directory holds has been recovered. Until then, nothing is known of its copies. */
  loaded = false;
  /** Runs in the same step as `loaded` turns true. */
  onLoaded: () => void = ignore;
  readonly #options: StoreOptions;
  #closing = false;
  /** Removals under way, by shuffle. They never reject. */
  readonly #removals = new Map<string, Promise<void>>();
  readonly #failedRemovals = new Set<string>();

  constructor(directory: Directory, options: StoreOptions) {
    const { disk, clock, metrics } = options;
    this.#options = options;
    this.id = directory.identity.store;
    this.directory = directory;
    this.clock = clock;
    this.log = options.live.log('worker.storage.files');
    this.metrics = metrics;
    this.arena = new Arena(options.buffers, options.bufferBytes, clock);
    this.space = new DiskSpace({
      ...options,
      path: directory.root,
      sharers: directory.plan.sharers,
      poolBytes: this.arena.capacityBytes,
      unflushedBytes: () =>
        this.flushQueue.pooledBytes + this.flushQueue.pooledBatches * BATCH_OVERHEAD_BYTES,
    });
    this.health = new StoreHealth({
      ...options,
      directory,
      space: this.space,
      log: options.live.log('worker.storage.health'),
      checkTimeoutMs: options.io.readTimeoutMs,
      load: async () => {
        if (this.loaded) return;
        await recover(disk, this);
        this.loaded = true;
        this.onLoaded();
      },
      changed: options.healthChanged.bind(null, this),
      emptied: () => {
        for (const copy of this.copies()) copy.unchecked = true;
        void this.scrubUnchecked();
      },
    });
    this.io = new StoreIo({ disk, clock, metrics, health: this.health, directory }, options.io);
    this.index = new IndexCache(this.io, options.cacheBytes);
    this.manifests = new ManifestCache(options.cacheBytes);
    this.flushQueue = new FlushQueue({
      ...options,
      arena: this.arena,
      log: options.live.log('worker.storage.flush'),
      concurrency: options.io.writes,
      space: this.space,
    });
  }

  /** Files are being removed, so the disk will soon have more room than was measured. */
  get removing(): boolean {
    return this.#removals.size > 0;
  }

  /** Pushes wait for room, while half of the pool is held by others that have not arrived whole. */
  get blockedByArrivals(): boolean {
    const { starved, usedBytes, capacityBytes } = this.arena;
    return starved && usedBytes - this.flushQueue.pooledBytes >= capacityBytes / 2;
  }

  copies(): Copy[] {
    return [...this.shuffles.values()].flatMap(({ copies }) => [...copies.values()]);
  }

  shuffle(id: string): StoredShuffle {
    return getOrAdd(this.shuffles, id, () => {
      const segments = new Segments(id, {
        ...this.#options,
        io: this.io,
        parent: this.directory.shufflesPath,
      });
      return new StoredShuffle(id, this, segments, this.#removals.get(id) ?? Promise.resolve());
    });
  }

  /** Room in the pool at once, or else within `waitMs` while flushes make some. */
  claim(
    shuffle: StoredShuffle,
    wanted: Omit<Claim, 'tenant'>,
    waitMs: number,
  ): Lease | undefined | Promise<Lease | undefined> {
    if (this.flushQueue.hasTooManyBatches(shuffle)) return undefined;
    const claim = { ...wanted, tenant: shuffle.tenant };
    const onDisk = this.space.awaitRoom(waitMs);
    if (!onDisk) return this.#lease(claim, waitMs);
    this.flushQueue.pump();
    return onDisk.then((hasRoom) => (hasRoom ? this.#lease(claim, waitMs) : undefined));
  }

  /** The copies of a shuffle share its files, which go with the last of them. */
  dropCopy(copy: Copy): void {
    copy.shuffle.dropCopy(copy);
    if (copy.shuffle.copies.size === 0) this.deleteShuffle(copy.shuffle);
  }

  deleteShuffle(shuffle: StoredShuffle): void {
    const copies = [...shuffle.copies.values()];
    for (const block of new Set(copies.flatMap(({ blocks }) => blocks))) this.index.forget(block);
    for (const copy of copies) shuffle.dropCopy(copy);
    this.shuffles.delete(shuffle.id);
    this.#removeFiles(shuffle.id, async () => {
      await shuffle.settled();
      return shuffle.segments.touchedDisk;
    });
  }

  retryRemovals(): void {
    for (const id of this.#failedRemovals) {
      if (!this.shuffles.has(id) && !this.#removals.has(id))
        this.#removeFiles(id, () => Promise.resolve(true));
    }
  }

  report(): Omit<StoreReport, 'incarnation' | 'pushPort' | 'fetchPort'> {
    return {
      id: this.id,
      path: this.directory.base,
      health: this.health.state,
      problem: this.health.problem,
      freeBytes: this.space.usableBytes,
      totalBytes: this.space.totalBytes,
      device: this.directory.device,
      storedBytes: sum(this.shuffles.values(), ({ segments }) => segments.sizeBytes),
      poolBytes: this.arena.capacityBytes,
      poolUsedBytes: this.arena.usedBytes,
      maxSectionBytes: this.arena.maxLeaseBytes,
    };
  }

  /** Puts everything on stable storage. Nothing may be appended any more. */
  async close(): Promise<void> {
    this.#closing = true;
    const outcomes = await Promise.allSettled([...this.shuffles.values()].map(({ sync }) => sync()));
    await Promise.all(this.#removals.values());
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
    // Without the mark, the next start only checks more than it needs to.
    if (this.loaded && !this.copies().some(({ unchecked }) => unchecked))
      await this.directory.markClean().catch(ignore);
  }

  #lease(claim: Claim, waitMs: number): Lease | Promise<Lease | undefined> {
    const lease = this.arena.take(claim);
    if (lease) return lease;
    const waiting = this.arena.wait(claim, waitMs);
    this.flushQueue.pump();
    return waiting;
  }

  #removeFiles(id: string, hasFiles: () => Promise<boolean>): void {
    const remove = async (): Promise<void> => {
      if (!(await hasFiles())) return;
      await this.io.change((disk) => removeSegments(disk, join(this.directory.shufflesPath, id)));
      // In a directory that has vanished, nothing was found to remove, and it may come back.
      if (this.health.state === 'failed') this.#failedRemovals.add(id);
      else this.#failedRemovals.delete(id);
      await this.space.measure().catch(ignore);
      if (this.health.state === 'full') void this.health.check();
    };
    const removal = remove()
      .catch((error: unknown) => {
        if (!this.#failedRemovals.has(id))
          this.log.warn(`cannot remove shuffle ${id} yet: ${messageOf(error)}`);
        this.#failedRemovals.add(id);
      })
      .finally(() => {
        if (this.#removals.get(id) === removal) this.#removals.delete(id);
      });
    this.#removals.set(id, removal);
  }
}
