import type { Logger } from 'pino';
import { getOrAdd, sum } from '#common/collections';
import { messageOf } from '#common/errors';
import type { StoreReport } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { Random } from '#common/runtime/random';
import { coalesce, ignore } from '#common/runtime/waiting';
import type { Disk } from '../disk/disk.ts';
import type { WorkerMetrics } from '../metrics.ts';
import type { Attempts } from './copies/attempts.ts';
import type { Copy } from './copies/copy.ts';
import { FlushQueue } from './flush/flush-queue.ts';
import { newPageCache } from './index/block-index.ts';
import type { IndexMemory } from './index/index-memory.ts';
import { DirectoryHealth } from './medium/directory-health.ts';
import { DirectoryIo, type IoLimits } from './medium/directory-io.ts';
import { DirectoryMedium } from './medium/directory-medium.ts';
import type { Directory } from './medium/directory.ts';
import { DiskSpace } from './medium/disk-space.ts';
import { DiskSpeed } from './medium/disk-speed.ts';
import { Arena, type Reservation, type ReserveRequest } from './pool/arena.ts';
import { type ShuffleParts, StoredShuffle } from './stored-shuffle.ts';

/** A batch adds at most about this much to its block's index and summary. */
const BATCH_OVERHEAD_BYTES = 64;

/** With the tier on, cold data moves out while less than this share of a store's room is free. */
const LEAST_FREE_SHARE = 0.3;

export interface StoreOptions {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly random: Random;
  readonly logs: Record<'files' | 'health' | 'flush', Logger>;
  readonly metrics: WorkerMetrics;
  readonly buffers: number;
  readonly bufferBytes: number;
  readonly pageCacheBytes: number;
  readonly maxAgeMs: number;
  readonly watermarkBytes: () => number | undefined;
  readonly createTries: number;
  readonly io: IoLimits;
}

export type Report = Omit<StoreReport, 'incarnation' | 'pushPort' | 'fetchPort'>;

export interface StoreEvents {
  readonly healthChanged: (report: Report) => void;
  /** The store has recovered its copies, which is after the start if its directory was out of service. */
  readonly loaded: (store: string) => void;
}

/** A thread's stores have these in common. */
export interface SharedParts {
  readonly indexMemory: IndexMemory;
  readonly attemptsOf: (shuffle: string) => Attempts;
}

/** Assembles the parts that serve one directory, and owns its list of shuffles. */
export class Store {
  readonly id: string;
  readonly directory: Directory;
  readonly arena: Arena;
  readonly space: DiskSpace;
  readonly speed: DiskSpeed;
  readonly health: DirectoryHealth;
  readonly medium: DirectoryMedium;
  readonly flushQueue: FlushQueue;
  /** Reads back, one at a time, the copies that may have holes. */
  readonly scrubUnchecked = coalesce(async () => {
    for (const shuffle of [...this.#shuffles.values()])
      for (const copy of shuffle.copies())
        if (copy.unchecked && !copy.dropped && !this.#closing)
          await shuffle.scrubber.scrub(copy).catch(ignore);
  });
  /** Gives back the space that nobody can read in shuffles that live on. */
  readonly reclaim = coalesce(async () => {
    for (const shuffle of [...this.#shuffles.values()]) {
      if (this.#closing || this.health.state === 'failed') return;
      await shuffle.reclaim().catch((error: unknown) => {
        if (shuffle.copies().length > 0)
          this.#parts.log.warn(`cannot free space in shuffle ${shuffle.id}: ${messageOf(error)}`);
      });
    }
  });
  readonly #shuffles = new Map<string, StoredShuffle>();
  readonly #parts: ShuffleParts;
  readonly #events: StoreEvents;
  readonly #attemptsOf: SharedParts['attemptsOf'];
  #loaded = false;
  #closing = false;
  #freeing = 0;

  constructor(directory: Directory, options: StoreOptions & SharedParts, events: StoreEvents) {
    const { logs, clock, metrics, indexMemory } = options;
    this.#attemptsOf = options.attemptsOf;
    this.id = directory.identity.store;
    this.directory = directory;
    this.#events = events;
    const limits = { ...options.io, writes: directory.plan.writes ?? options.io.writes };
    const arena = (this.arena = new Arena(options.buffers, options.bufferBytes, clock));
    const flushQueue = (this.flushQueue = new FlushQueue({
      ...options,
      arena,
      log: logs.flush,
      directory: directory.base,
      concurrency: limits.writes,
      maxUnflushedBytes: (): number => space.maxUnflushedBytes,
    }));
    const space = (this.space = new DiskSpace({
      ...options,
      path: directory.root,
      sharers: directory.plan.sharers,
      capacityBytes: directory.plan.capacityBytes,
      storedBytes: () => this.storedBytes,
      poolBytes: arena.capacityBytes,
      unflushedBytes: () => flushQueue.backlog.bytes + flushQueue.backlog.batches * BATCH_OVERHEAD_BYTES,
    }));
    const health = (this.health = new DirectoryHealth({
      ...options,
      directory,
      space,
      log: logs.health,
      checkTimeoutMs: options.io.readTimeoutMs,
      load: () => this.#load(),
      changed: () => events.healthChanged(this.report()),
      emptied: () => {
        for (const copy of this.copies()) copy.markUnchecked();
        void this.scrubUnchecked();
      },
    }));
    const speed = (this.speed = new DiskSpeed(clock));
    const io = new DirectoryIo({ ...options, health, directory, speed }, limits);
    const medium = (this.medium = new DirectoryMedium({
      ...options,
      directory,
      io,
      health,
      log: logs.files,
    }));
    const pages = newPageCache(options.pageCacheBytes);
    this.#parts = {
      store: this.id,
      medium,
      arena,
      pages,
      indexMemory,
      flushQueue,
      clock,
      metrics,
      log: logs.files,
    };
  }

  get shuffles(): ReadonlyMap<string, StoredShuffle> {
    return this.#shuffles;
  }

  /** Until the store is loaded, its copies are not empty but unknown. */
  get loaded(): boolean {
    return this.#loaded;
  }

  get storedBytes(): number {
    return sum(this.#shuffles.values(), ({ storedBytes }) => storedBytes);
  }

  /** What was dropped may be enough, so a store that is still freeing that is not short. */
  get short(): boolean {
    if (this.freeing || this.medium.removing || this.health.state === 'failed') return false;
    const { freeBytes } = this.space.report(0);
    const roomBytes = freeBytes + this.storedBytes + this.flushQueue.backlog.bytes;
    return this.health.state === 'full' || freeBytes < roomBytes * LEAST_FREE_SHARE;
  }

  /** Whether a further drop should be freed at once too, since a pass that has begun would miss it. */
  get freeing(): boolean {
    return this.#freeing > 0;
  }

  /** Gives back the space of what was dropped now, and not at the next check. */
  async freeNow(): Promise<void> {
    this.#freeing++;
    await this.reclaim();
    await this.medium.settled();
    await this.space.measure().catch(ignore);
    if (this.health.state === 'full') await this.health.check();
    this.#freeing--;
  }

  copies(): Copy[] {
    return [...this.#shuffles.values()].flatMap((shuffle) => shuffle.copies());
  }

  findOrCreate(id: string): StoredShuffle {
    return getOrAdd(this.#shuffles, id, () => new StoredShuffle(id, this.#attemptsOf(id), this.#parts));
  }

  reserve(
    shuffle: StoredShuffle,
    request: ReserveRequest,
    waitMs: number,
  ): Reservation | undefined | Promise<Reservation | undefined> {
    if (this.flushQueue.hasTooManyBatches(shuffle)) return undefined;
    const inPool = (): Reservation | Promise<Reservation | undefined> => {
      const room = this.arena.take(request) ?? this.arena.wait(request, waitMs);
      if (room instanceof Promise) this.flushQueue.pump();
      return room;
    };
    const onDisk = this.space.awaitRoom(waitMs);
    if (!onDisk) return inPool();
    this.flushQueue.pump();
    return onDisk.then((hasRoom) => (hasRoom ? inPool() : undefined));
  }

  drop(shuffle: StoredShuffle, copies: readonly Copy[] = shuffle.copies()): void {
    if (shuffle.drop(copies)) this.#shuffles.delete(shuffle.id);
  }

  report(): Report {
    return {
      id: this.id,
      path: this.directory.base,
      health: this.health.state,
      problem: this.health.problem,
      ...this.space.report(this.directory.device),
      kind: this.directory.plan.kind ?? '',
      writeSpeed: this.speed.bytesPerSecond,
      storedBytes: this.storedBytes,
      poolBytes: this.arena.capacityBytes,
      poolUsedBytes: this.arena.usedBytes,
      maxSectionBytes: this.arena.maxReservationBytes,
    };
  }

  /** Puts everything on stable storage. Nothing may be appended any more. */
  async close(): Promise<void> {
    this.#closing = true;
    const outcomes = await Promise.allSettled([...this.#shuffles.values()].map(({ sync }) => sync()));
    await this.medium.settled();
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
    // Without the mark, the next start only checks more than it needs to.
    if (this.#loaded && !this.copies().some(({ unchecked }) => unchecked))
      await this.directory.markClean().catch(ignore);
  }

  async #load(): Promise<void> {
    if (this.#loaded) return;
    await this.medium.scan((id, scanned) => this.findOrCreate(id).recover(scanned, this.directory.wasClean));
    this.#loaded = true;
    // A copy that the master has assigned already has missed whatever came while its directory was away.
    for (const copy of this.copies()) copy.setNeedsTopUp(copy.partitions !== undefined);
    this.#events.loaded(this.id);
  }
}
