import pLimit, { type LimitFunction } from 'p-limit';
import { byteLength } from '#common/bytes';
import { sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import type { Clock } from '#common/runtime/clock';
import { deferred, type Deferred, seconds } from '#common/runtime/waiting';
import { isDiskFault, watchOperation } from '../../disk/disk-faults.ts';
import type { CachedFile, Disk, Extent } from '../../disk/disk.ts';
import type { WorkerMetrics } from '../../metrics.ts';
import type { DirectoryHealth } from './directory-health.ts';
import type { Directory } from './directory.ts';
import type { DiskSpeed } from './disk-speed.ts';

export interface IoLimits {
  readonly writes: number;
  readonly reads: number;
  readonly syncs: number;
  readonly readTimeoutMs: number;
  readonly slowWriteMs: number;
  readonly writeTimeoutMs: number;
}

interface IoParts {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly health: DirectoryHealth;
  readonly speed: DiskSpeed;
  readonly metrics: Pick<WorkerMetrics, 'diskReads' | 'diskExtents' | 'diskReadBytes' | 'zeroCopyBytes'>;
  readonly directory: Pick<Directory, 'base' | 'locked'>;
}

/** One directory's disk operations. Each directory has its own limits, so a hung one holds only its own threads. */
export class DirectoryIo {
  readonly #parts: IoParts;
  readonly #limits: IoLimits;
  readonly #timedDisk: Disk;
  readonly #writes: LimitFunction;
  readonly #reads: LimitFunction;
  readonly #syncs: LimitFunction;
  /** Reads that have timed out and not returned. While there are any, readers are sent to the other copy at once. */
  #hungReads = 0;
  /** The callers of the reads that are queued or under way. */
  readonly #readers = new Set<Deferred<void>>();

  constructor(parts: IoParts, limits: IoLimits) {
    this.#parts = parts;
    this.#limits = limits;
    const { disk, speed } = parts;
    this.#timedDisk = {
      ...disk,
      write: (path, position, bytes) =>
        speed.writing(path, byteLength(bytes), () => disk.write(path, position, bytes)),
      sync: (path) => speed.syncing(path, () => disk.sync(path)),
      remove: (path) => disk.remove(path).finally(() => speed.removed(path)),
    };
    this.#writes = pLimit(limits.writes);
    this.#reads = pLimit(limits.reads);
    this.#syncs = pLimit(limits.syncs);
  }

  /** Runs a step that changes the disk. It cannot be called off, so a late one only changes the store's health. */
  change<T>(step: (disk: Disk) => Promise<T>): Promise<T> {
    const { health, directory } = this.#parts;
    const { slowWriteMs, writeTimeoutMs } = this.#limits;
    return this.#writes(async () => {
      if (!directory.locked) throw new ShoalError('UNAVAILABLE', `directory ${directory.base} is not open`);
      const ends: (() => void)[] = [];
      const timers = [
        watchOperation(this.#parts, slowWriteMs, () => ends.push(health.writeOverdue('slow', slowWriteMs))),
        watchOperation(this.#parts, writeTimeoutMs, () =>
          ends.push(health.writeOverdue('failed', writeTimeoutMs)),
        ),
      ];
      try {
        return await step(this.#timedDisk);
      } finally {
        for (const timer of timers) timer.cancel();
        for (const end of ends) end();
      }
    });
  }

  sync(path: string): Promise<void> {
    return this.#syncs(() => this.#timedDisk.sync(path));
  }

  /** What is read or sent through it is counted as any read is. */
  cached(path: string): CachedFile | undefined {
    const { disk, metrics } = this.#parts;
    const file = disk.cached?.(path);
    if (!file) return undefined;
    return {
      has: (position, length) => file.has(position, length),
      tryRead: (extents) => {
        const isRead = file.tryRead(extents);
        if (isRead) this.#count(extents);
        return isRead;
      },
      sendTo(descriptor, position, length) {
        const sent = file.sendTo(descriptor, position, length);
        metrics.diskExtents.inc(Number(sent === length));
        metrics.diskReadBytes.inc(sent);
        metrics.zeroCopyBytes.inc(sent);
        return sent;
      },
    };
  }

  async read(path: string, extents: readonly Extent[]): Promise<void> {
    const { health, metrics, directory } = this.#parts;
    if (this.#hungReads > 0)
      throw new ShoalError('UNAVAILABLE', `reads in directory ${directory.base} are hanging`);
    const finish = metrics.diskReads();
    const reader = deferred();
    this.#readers.add(reader);
    this.#reads(() => (this.#readers.has(reader) ? this.#readWatched(path, extents) : undefined)).then(
      reader.resolve,
      reader.reject,
    );
    try {
      await reader.promise;
    } catch (error) {
      if (isDiskFault(error)) void health.check();
      throw error;
    } finally {
      this.#readers.delete(reader);
    }
    finish();
    this.#count(extents);
  }

  #count(extents: readonly Extent[]): void {
    const { metrics } = this.#parts;
    metrics.diskExtents.inc(extents.length);
    metrics.diskReadBytes.inc(sum(extents, ({ targets }) => byteLength(targets)));
  }

  /** Its deadline starts with its turn, since a long queue is no hang. One that hangs fails the whole queue. */
  async #readWatched(path: string, extents: readonly Extent[]): Promise<void> {
    const { disk, health, directory } = this.#parts;
    const { readTimeoutMs } = this.#limits;
    let hung = 0;
    const watch = watchOperation(this.#parts, readTimeoutMs, () => {
      this.#hungReads += hung = 1;
      const late = `a read in directory ${directory.base} took more than ${seconds(readTimeoutMs)}`;
      for (const { reject } of this.#readers) reject(new ShoalError('TIMEOUT', late));
      this.#readers.clear();
      void health.check();
    });
    try {
      await disk.read(path, extents);
    } finally {
      watch.cancel();
      this.#hungReads -= hung;
    }
  }
}
