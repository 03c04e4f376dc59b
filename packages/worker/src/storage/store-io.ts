import pLimit, { type LimitFunction } from 'p-limit';
import { sum } from '#common/collections';
import { byteLength } from '#common/data/frame';
import { hasCode, ShoalError } from '#common/errors';
import type { Clock } from '#common/runtime/clock';
import { ignore, within } from '#common/runtime/waiting';
import type { Disk, Extent } from '../disk/disk.ts';
import type { WorkerMetrics } from '../metrics.ts';
import type { StoreHealth } from './store-health.ts';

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
  readonly health: StoreHealth;
  readonly metrics: WorkerMetrics;
  readonly name: string;
}

/** One directory's disk operations. Each directory has its own limits, so a hung one holds only its own threads. */
export class StoreIo {
  readonly #parts: IoParts;
  readonly #limits: IoLimits;
  readonly #writes: LimitFunction;
  readonly #reads: LimitFunction;
  readonly #syncs: LimitFunction;
  /** Reads that have timed out and not returned. While there are any, readers are sent to the other copy at once. */
  #hungReads = 0;

  constructor(parts: IoParts, limits: IoLimits) {
    this.#parts = parts;
    this.#limits = limits;
    this.#writes = pLimit(limits.writes);
    this.#reads = pLimit(limits.reads);
    this.#syncs = pLimit(limits.syncs);
  }

  /** Runs a step that changes the disk. It cannot be called off, so a late one only changes the store's health. */
  change<T>(step: (disk: Disk) => Promise<T>): Promise<T> {
    const { disk, clock, health } = this.#parts;
    const { slowWriteMs, writeTimeoutMs } = this.#limits;
    return this.#writes(async () => {
      const ends: (() => void)[] = [];
      const timers = [
        clock.after(slowWriteMs, () => ends.push(health.writeOverdue('slow', slowWriteMs))),
        clock.after(writeTimeoutMs, () => ends.push(health.writeOverdue('failed', writeTimeoutMs))),
      ];
      try {
        return await step(disk);
      } finally {
        for (const timer of timers) timer.cancel();
        for (const end of ends) end();
      }
    });
  }

  sync(path: string): Promise<void> {
    return this.#syncs(() => this.#parts.disk.sync(path));
  }

  /** After a failure the targets may still be written to, and must not be reused. */
  async read(path: string, extents: readonly Extent[]): Promise<void> {
    const { disk, clock, health, metrics, name } = this.#parts;
    if (this.#hungReads > 0) throw new ShoalError('UNAVAILABLE', `reads in directory ${name} are hanging`);
    const finish = metrics.diskReads();
    const reading = this.#reads(() => disk.read(path, extents));
    try {
      await within(clock, this.#limits.readTimeoutMs, `a read in directory ${name}`, reading);
    } catch (error) {
      if (hasCode(error, 'TIMEOUT')) {
        this.#hungReads++;
        reading.finally(() => this.#hungReads--).catch(ignore);
      }
      void health.check();
      throw error;
    }
    finish();
    metrics.diskExtents.inc(extents.length);
    metrics.diskReadBytes.inc(sum(extents, ({ targets }) => byteLength(targets)));
  }
}
