import { MIB } from '#common/protocol/limits';
import type { StoreReport } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { reserveBytes } from '#common/runtime/file-system-space';
import { coalesce, ignore, Wakeup } from '#common/runtime/waiting';
import type { Disk } from '../../disk/disk.ts';

/** Room for the probe, and for the file system's own records. */
export const MARGIN_BYTES = MIB;
/**
 * A worker holds in memory at most this share of its file system's free space. That is less than the default reserve,
 * so what it has acknowledged still fits when other workers write to the same disk.
 */
const UNFLUSHED_SHARE = 1 / 16;
/** Nobody else takes from a capacity, so far more of it may wait in memory, and flushes stay large until it is full. */
const UNFLUSHED_SHARE_OF_CAPACITY = 1 / 2;
/** How old a measurement may be, on a roomy disk and on a tight one. */
const ROOMY_MS = 1000;
const TIGHT_MS = 100;

interface SpaceOptions {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly path: string;
  /** How many of this worker's directories are on the file system. Each may use an equal share of its room. */
  readonly sharers: number;
  readonly capacityBytes: number | undefined;
  readonly storedBytes: () => number;
  readonly poolBytes: number;
  readonly watermarkBytes: () => number | undefined;
  /** What the pool's batches will take on the disk. */
  readonly unflushedBytes: () => number;
}

/** One directory's part of the space on its file system, within its capacity if it has one. */
export class DiskSpace {
  readonly measure = coalesce(() => this.#measure());
  readonly #options: SpaceOptions;
  readonly #measured: Wakeup;
  readonly #capacityBytes: number;
  /** What its segments leave of the capacity. */
  #leftBytes: number;
  #totalBytes = 0;
  #freeBytes = 0;
  #writtenBytes = 0;
  #measuredAt = -Infinity;

  constructor(options: SpaceOptions) {
    this.#options = options;
    this.#leftBytes = this.#capacityBytes = options.capacityBytes ?? Infinity;
    this.#measured = new Wakeup(options.clock);
  }

  get totalBytes(): number {
    return Math.min(this.#totalBytes, this.#capacityBytes);
  }

  /** This directory's share, with the reserve. */
  get freeBytes(): number {
    return Math.min(this.#shareBytes, this.#leftBytes);
  }

  /** This directory's share of what lies above the reserve. */
  get usableBytes(): number {
    return Math.min(this.#usableShareBytes, this.#leftBytes);
  }

  /** What it may still take into the pool. */
  get spareBytes(): number {
    return this.usableBytes - this.#options.unflushedBytes() - MARGIN_BYTES;
  }

  get maxUnflushedBytes(): number {
    return Math.min(this.#shareBytes * UNFLUSHED_SHARE, this.#capacityBytes * UNFLUSHED_SHARE_OF_CAPACITY);
  }

  /** The disk or the capacity, and not the pool, limits what may wait in memory. */
  get tight(): boolean {
    return this.#diskIsTight || this.#leftBytes * UNFLUSHED_SHARE_OF_CAPACITY < this.#options.poolBytes;
  }

  /** Many pushes may have been let in before any of them was counted. */
  get overdrawn(): boolean {
    return this.tight && this.#options.unflushedBytes() > 2 * this.maxUnflushedBytes;
  }

  get #shareBytes(): number {
    return Math.floor(this.#freeBytes / this.#options.sharers);
  }

  get #usableShareBytes(): number {
    return Math.floor(Math.max(0, this.#freeBytes - this.#reserveBytes) / this.#options.sharers);
  }

  get #diskIsTight(): boolean {
    return this.#shareBytes * UNFLUSHED_SHARE < this.#options.poolBytes;
  }

  /** The capacity leaves less room than the file system does. */
  get #isCapped(): boolean {
    return this.#leftBytes < this.#usableShareBytes;
  }

  get #reserveBytes(): number {
    return reserveBytes(this.#options.watermarkBytes(), this.#totalBytes);
  }

  /** Room under a capacity is the directory's own, so it names no device whose room others would report too. */
  report(device: number): Pick<StoreReport, 'freeBytes' | 'totalBytes' | 'capacityBytes' | 'device'> {
    const { capacityBytes = 0, unflushedBytes } = this.#options;
    return {
      freeBytes: Math.min(this.#usableShareBytes, Math.max(0, this.#leftBytes - unflushedBytes())),
      totalBytes: this.totalBytes,
      capacityBytes,
      device: this.#isCapped ? 0 : device,
    };
  }

  describe(): string {
    if (this.#isCapped) {
      const leftMib = Math.floor(this.report(0).freeBytes / MIB);
      return `${leftMib} MiB is left of its capacity of ${Math.round(this.#capacityBytes / MIB)} MiB in rss.worker.base.dirs`;
    }
    const left = Math.floor(Math.max(0, this.#freeBytes - this.#options.unflushedBytes()) / MIB);
    const reserve = Math.ceil(this.#reserveBytes / MIB);
    const mark = reserve > 0 ? `, and rss.disk.space.safe.watermark.size keeps ${reserve} MiB free` : '';
    return `${left} MiB of space is left${mark}`;
  }

  wrote(sizeBytes: number): void {
    this.#writtenBytes += sizeBytes;
    this.#freeBytes = Math.max(0, this.#freeBytes - sizeBytes);
    this.measureSoon();
  }

  /** Adds up what the store holds, which takes too long to do for each push. */
  recount(): void {
    const { capacityBytes, storedBytes } = this.#options;
    if (capacityBytes) this.#leftBytes = Math.max(0, capacityBytes - storedBytes());
  }

  /** A failure shows in the next check of the directory's health. */
  measureSoon(): void {
    this.recount();
    this.measure().catch(ignore);
  }

  /** Gives a promise only if a push has to wait, for a flush or a new measurement. It gives false after `waitMs`. */
  awaitRoom(waitMs: number): Promise<boolean> | undefined {
    const { clock, unflushedBytes } = this.#options;
    const oldest = clock.now() - (this.#diskIsTight ? TIGHT_MS : ROOMY_MS);
    if (this.#measuredAt < oldest) this.measureSoon();
    if (!this.tight) return undefined;
    const isMeasured = (): boolean => this.#measuredAt >= oldest || !this.#diskIsTight;
    const hasRoom = (): boolean => isMeasured() && unflushedBytes() <= this.maxUnflushedBytes;
    return hasRoom() ? undefined : this.#measured.until(hasRoom, waitMs);
  }

  async #measure(): Promise<void> {
    const { disk, clock, path } = this.#options;
    const writtenBefore = this.#writtenBytes;
    const { totalBytes, freeBytes } = await disk.space(path);
    this.#totalBytes = totalBytes;
    this.#freeBytes = Math.max(0, freeBytes - (this.#writtenBytes - writtenBefore));
    this.#measuredAt = clock.now();
    this.recount();
    this.#measured.notify();
  }
}
