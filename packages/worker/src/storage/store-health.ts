import { join } from 'node:path';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { KIB, MIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import { coalesce, ignore, seconds, within } from '#common/runtime/waiting';
import type { DeviceActivity, Disk } from '../disk/disk.ts';
import type { Directory } from './directory.ts';

/**
 * - slow: it takes pushes, but no new locations.
 * - full: it takes no new data. Reads, flushes and deletes go on.
 * - failed: it takes no new data, and its copies are moved away if they can be read.
 */
export const HEALTH_STATES = ['healthy', 'slow', 'full', 'failed'] as const;
export type Health = (typeof HEALTH_STATES)[number];

/** Room for indexes and the probe, which admission does not count. */
const MARGIN_BYTES = MIB;
const PROBE = Buffer.alloc(4 * KIB, 'shoal');

interface HealthOptions {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly directory: Directory;
  readonly watermarkBytes: () => number;
  readonly checkTimeoutMs: number;
  /** Bytes in the pool that the disk has yet to take. */
  readonly unflushedBytes: () => number;
  readonly changed: () => void;
  /** The folder was found empty, and has been set up again. */
  readonly emptied: () => void;
}

/** Judges one directory from its errors, its free space and a probe. */
export class StoreHealth {
  state: Health = 'healthy';
  problem = '';
  freeBytes = 0;
  /** Probes now, and updates the state. */
  readonly check = coalesce(() => this.#check());
  readonly #options: HealthOptions;
  #probing = false;
  #writesDone = 0;
  #overdueWrites = 0;
  /** The largest push refused for want of space. The directory is full until that would fit. */
  #refusedBytes = 0;
  #lastActivity: (DeviceActivity & { readonly since: number }) | undefined;

  constructor(options: HealthOptions) {
    this.#options = options;
  }

  /** Takes no more into the pool than the disk has room for, so that what is acknowledged can be flushed. */
  admits(sizeBytes: number): boolean {
    if (this.state === 'failed' || this.state === 'full') return false;
    if (this.#spareBytes() >= sizeBytes) return true;
    this.#refusedBytes = sizeBytes;
    this.#set('full', this.#spaceProblem());
    return false;
  }

  wrote(sizeBytes: number): void {
    this.#writesDone++;
    this.freeBytes = Math.max(0, this.freeBytes - sizeBytes);
  }

  /** A write has passed a time limit. Gives the function to call when it ends. */
  writeOverdue(state: 'slow' | 'failed', limitMs: number): () => void {
    const worse = state === 'failed' || this.state === 'healthy';
    if (worse) this.#set(state, `a write has taken more than ${seconds(limitMs)}`);
    this.#overdueWrites++;
    void this.check();
    return () => this.#overdueWrites--;
  }

  writeFailed(error: unknown): void {
    this.#set(hasCode(error, 'ENOSPC', 'EDQUOT') ? 'full' : 'failed', messageOf(error));
  }

  /** Data that cannot be read is lost only if its directory works. One that has failed may come back with it. */
  async confirmWorking(): Promise<void> {
    await this.check();
    if (this.state !== 'failed') return;
    throw new ShoalError(
      'UNAVAILABLE',
      `directory ${this.#options.directory.base} has failed: ${this.problem}`,
    );
  }

  async measureSpace(): Promise<void> {
    this.freeBytes = await this.#options.disk.freeBytes(this.#options.directory.root);
  }

  async #check(): Promise<void> {
    const { clock, checkTimeoutMs } = this.#options;
    // A probe that hangs holds a thread, so no other starts until it returns.
    if (this.#probing) return;
    const writesBefore = this.#writesDone;
    try {
      await within(clock, checkTimeoutMs, 'a test write', this.#probe());
    } catch (error) {
      if (hasCode(error, 'TIMEOUT') && this.#writesDone > writesBefore) this.#set('slow', messageOf(error));
      else this.writeFailed(error);
      return;
    }
    if (this.#spareBytes() < this.#refusedBytes + MARGIN_BYTES) this.#set('full', this.#spaceProblem());
    else if (this.#overdueWrites === 0) {
      this.#refusedBytes = 0;
      this.#set('healthy', '');
    }
  }

  async #probe(): Promise<void> {
    const { disk, directory, emptied } = this.#options;
    const path = join(directory.root, 'probe');
    this.#probing = true;
    try {
      await this.#checkDevice();
      if (await directory.confirm()) emptied();
      await this.measureSpace();
      try {
        await disk.writeFile(path, PROBE);
        if (!PROBE.equals(await disk.readFile(path))) throw new Error('a test file read back wrong');
      } catch (error) {
        await disk.remove(path).catch(ignore);
        throw error;
      }
      await disk.remove(path);
    } finally {
      this.#probing = false;
    }
  }

  /** The page cache can hide a hung device from the probe, but the kernel's counters do not. */
  async #checkDevice(): Promise<void> {
    const { disk, directory, clock, checkTimeoutMs } = this.#options;
    const activity = await disk.activity(directory.device);
    const last = this.#lastActivity;
    if (!activity || activity.inFlight === 0) this.#lastActivity = undefined;
    else if (last?.completed !== activity.completed) this.#lastActivity = { ...activity, since: clock.now() };
    else if (clock.now() - last.since >= checkTimeoutMs) {
      throw new Error(
        `its device has I/O in flight, and has completed none in ${seconds(clock.now() - last.since)}`,
      );
    }
  }

  #spareBytes(): number {
    return this.freeBytes - this.#options.watermarkBytes() - this.#options.unflushedBytes() - MARGIN_BYTES;
  }

  #spaceProblem(): string {
    const { unflushedBytes } = this.#options;
    const watermarkBytes = this.#options.watermarkBytes();
    const left = `${Math.floor(Math.max(0, this.freeBytes - unflushedBytes()) / MIB)} MiB of space is left`;
    const mark = `, and rss.disk.space.safe.watermark.size is ${Math.ceil(watermarkBytes / MIB)} MiB`;
    return watermarkBytes > 0 ? left + mark : left;
  }

  #set(state: Health, problem: string): void {
    const changed = state !== this.state;
    this.state = state;
    this.problem = problem;
    if (changed) this.#options.changed();
  }
}
