import { join } from 'node:path';
import type { Logger } from 'pino';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { KIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import { coalesce, ignore, seconds } from '#common/runtime/waiting';
import type { DeviceActivity, Disk } from '../../disk/disk.ts';
import { diskFault, isDiskFault, withinDiskTime } from '../../disk/disk-faults.ts';
import type { Directory } from './directory.ts';
import { type DiskSpace, MARGIN_BYTES } from './disk-space.ts';

/**
 * - slow: it takes pushes, but no new locations.
 * - full: it takes no new data. Reads, flushes and deletes go on.
 * - failed: it takes no new data, and its copies are moved away if they can be read.
 */
export const HEALTH_STATES = ['healthy', 'slow', 'full', 'failed'] as const;
export type Health = (typeof HEALTH_STATES)[number];

const PROBE = Buffer.alloc(4 * KIB, 'shoal');

interface HealthOptions {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly log: Logger;
  readonly directory: Directory;
  readonly space: DiskSpace;
  /** A store whose index has no room is full too, so that writers move on to other workers. */
  readonly indexMemory: { readonly isFull: boolean; describe(): string };
  readonly checkTimeoutMs: number;
  readonly changed: () => void;
  /** The folder was found empty, and has been set up again. */
  readonly emptied: () => void;
  /** Recovers what the folder holds, unless that is done. */
  readonly load: () => Promise<void>;
}

/** Judges one directory from its errors, its free space and a probe. It is out of service until its first check. */
export class DirectoryHealth {
  /** Probes now, and updates the state. Gives the error, if one that is not the disk's kept it from a verdict. */
  readonly check = coalesce(() => this.#check());
  readonly #options: HealthOptions;
  #state: Health = 'failed';
  #problem = 'it has not been opened yet';
  #probing = false;
  #writesDone = 0;
  #overdueWrites = 0;
  /** The largest push refused for want of space. The directory is full until that would fit. */
  #refusedBytes = 0;
  #lastActivity: (DeviceActivity & { readonly since: number }) | undefined;

  constructor(options: HealthOptions) {
    this.#options = options;
  }

  get state(): Health {
    return this.#state;
  }

  get problem(): string {
    return this.#problem;
  }

  /** By the last measurement, the push that made it full would fit. */
  get hasRoom(): boolean {
    const { space, indexMemory } = this.#options;
    return !indexMemory.isFull && space.spareBytes >= this.#refusedBytes + MARGIN_BYTES;
  }

  /** Takes no more into the pool than the disk has room for, so that what is acknowledged can be flushed. */
  admits(sizeBytes: number): boolean {
    const { space, indexMemory } = this.#options;
    if (this.state === 'failed' || this.state === 'full') return false;
    if (space.spareBytes >= sizeBytes && !indexMemory.isFull) return true;
    // A push that even an empty directory could not take must not keep it full for ever.
    this.#refusedBytes = Math.min(sizeBytes, space.totalBytes / 2);
    this.#setFull();
    return false;
  }

  wrote(sizeBytes: number): void {
    this.#writesDone++;
    this.#options.space.wrote(sizeBytes);
  }

  /** Files were removed, so a full directory may have room again. */
  async freed(): Promise<void> {
    await this.#options.space.measure().catch(ignore);
    if (this.state === 'full') void this.check();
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
    const { log, directory } = this.#options;
    if (isDiskFault(error))
      this.#set(hasCode(error, 'ENOSPC', 'EDQUOT') ? 'full' : 'failed', messageOf(error));
    else log.warn(`cannot use ${directory.base} for now, through no fault of its disk: ${messageOf(error)}`);
  }

  /** Data that cannot be read is lost only if its directory works. One that has failed may come back with it. */
  async confirmWorking(): Promise<void> {
    const obstacle = await this.check();
    if (!obstacle && this.state !== 'failed') return;
    const verdict = obstacle ? `cannot be checked: ${obstacle.message}` : `has failed: ${this.problem}`;
    throw new ShoalError('UNAVAILABLE', `directory ${this.#options.directory.base} ${verdict}`);
  }

  #setFull(): void {
    const { space, indexMemory } = this.#options;
    this.#set('full', (indexMemory.isFull ? indexMemory : space).describe());
  }

  async #check(): Promise<Error | undefined> {
    const { directory, checkTimeoutMs, load } = this.#options;
    // A probe that hangs holds a thread, so no other starts until it returns.
    if (this.#probing) return undefined;
    const writesBefore = this.#writesDone;
    try {
      await withinDiskTime(this.#options, checkTimeoutMs, 'a test write', this.#probe()).finally(
        // A folder that takes no writes may still be read.
        () => !this.#probing && directory.readable && load(),
      );
    } catch (error) {
      if (hasCode(error, 'TIMEOUT'))
        this.#set(this.#writesDone > writesBefore ? 'slow' : 'failed', messageOf(error));
      else this.writeFailed(error);
      return hasCode(error, 'TIMEOUT') || isDiskFault(error) ? undefined : (error as Error);
    }
    // The first check has only now loaded what counts against the capacity.
    this.#options.space.recount();
    if (!this.hasRoom) this.#setFull();
    else if (this.#overdueWrites === 0) {
      this.#refusedBytes = 0;
      this.#set('healthy', '');
    }
    return undefined;
  }

  async #probe(): Promise<void> {
    const { disk, directory, space, emptied } = this.#options;
    const path = join(directory.root, 'probe');
    this.#probing = true;
    try {
      await this.#checkDevice();
      if (await directory.confirm()) emptied();
      await space.measure();
      try {
        await disk.writeFile(path, PROBE);
        if (!PROBE.equals(await disk.readFile(path))) throw diskFault('a test file read back wrong');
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
      throw diskFault(
        `its device has I/O in flight, and has completed none in ${seconds(clock.now() - last.since)}`,
      );
    }
  }

  #set(state: Health, problem: string): void {
    const changed = state !== this.state;
    this.#state = state;
    this.#problem = problem;
    if (changed) this.#options.changed();
  }
}
