import { MIB } from '#common/protocol/limits';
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
/** How old a measurement may be, on a roomy disk and on a tight one. */
const ROOMY_MS = 1000;
const TIGHT_MS = 100;

interface SpaceOptions {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly path: string;
  /** How many of this worker's directories are on the file system. Each may use an equal share of its room. */
  readonly sharers: number;
  readonly poolBytes: number;
  readonly watermarkBytes: () => number | undefined;
  /** What the pool's batches will take on the disk. */
  readonly unflushedBytes: () => number;
}

/** One directory's part of the space on its file system. */
export class DiskSpace {
  readonly measure = coalesce(() => this.#measure());
  readonly #options: SpaceOptions;
  readonly #measured: Wakeup;
  #totalBytes = 0;
  #freeBytes = 0;
  #writtenBytes = 0;
  #measuredAt = -Infinity;

  constructor(options: SpaceOptions) {
    this.#options = options;
    this.#measured = new Wakeup(options.clock);
  }

  get totalBytes(): number {
    return this.#totalBytes;
  }

  /** This directory's share, with the reserve. */
  get freeBytes(): number {
    return Math.floor(this.#freeBytes / this.#options.sharers);
  }

  /** This directory's share of what lies above the reserve. */
  get usableBytes(): number {
    return Math.floor(Math.max(0, this.#freeBytes - this.#reserveBytes) / this.#options.sharers);
  }

  /** What it may still take into the pool. */
  get spareBytes(): number {
    return this.usableBytes - this.#options.unflushedBytes() - MARGIN_BYTES;
  }

  get maxUnflushedBytes(): number {
    return this.freeBytes * UNFLUSHED_SHARE;
  }

  /** The disk, and not the pool, limits what may wait in memory. */
  get tight(): boolean {
    return this.maxUnflushedBytes < this.#options.poolBytes;
  }

  /** Many pushes may have been let in before any of them was counted. */
  get overdrawn(): boolean {
    return this.tight && this.#options.unflushedBytes() > 2 * this.maxUnflushedBytes;
  }

  get #reserveBytes(): number {
    return reserveBytes(this.#options.watermarkBytes(), this.#totalBytes);
  }

  describe(): string {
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

  /** A failure shows in the next check of the directory's health. */
  measureSoon(): void {
    this.measure().catch(ignore);
  }

  /** Gives a promise only if a push has to wait, for a flush or a new measurement. It gives false after `waitMs`. */
  awaitRoom(waitMs: number): Promise<boolean> | undefined {
    const { clock, unflushedBytes } = this.#options;
    const oldest = clock.now() - (this.tight ? TIGHT_MS : ROOMY_MS);
    if (this.#measuredAt < oldest) this.measureSoon();
    if (!this.tight) return undefined;
    const hasRoom = (): boolean => this.#measuredAt >= oldest && unflushedBytes() <= this.maxUnflushedBytes;
    return hasRoom() ? undefined : this.#measured.until(hasRoom, waitMs);
  }

  async #measure(): Promise<void> {
    const { disk, clock, path } = this.#options;
    const writtenBefore = this.#writtenBytes;
    const { totalBytes, freeBytes } = await disk.space(path);
    this.#totalBytes = totalBytes;
    this.#freeBytes = Math.max(0, freeBytes - (this.#writtenBytes - writtenBefore));
    this.#measuredAt = clock.now();
    this.#measured.notify();
  }
}
