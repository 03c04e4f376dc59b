import { basename, join } from 'node:path';
import { byteLength } from '#common/bytes';
import { hasCode, messageOf } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import type { Random } from '#common/runtime/random';
import { ignore } from '#common/runtime/waiting';
import type { Disk } from '../../disk/disk.ts';
import type { DirectoryIo } from './directory-io.ts';

/** A damaged block prefix hides the rest of its segment, so segments do not grow for ever. */
const ROLL_AT_BYTES = 1024 * MIB;

export function isSegmentName(name: string): boolean {
  return /^\d{6,}-[0-9a-f]{8}\.segment$/.test(name);
}

interface SegmentOptions {
  readonly io: DirectoryIo;
  readonly random: Random;
  readonly parent: string;
  readonly createTries: number;
}

/** One shuffle's segment files in one store. Appends, rolls and removals must not overlap. */
export class Segments {
  readonly #folder: string;
  #nextNumber = 0;
  #sizeBytes = 0;
  /** Each has its size here, and the oldest comes first. */
  readonly #files = new Map<string, number>();
  readonly #options: SegmentOptions;
  /** The current segment is never one from before a restart, so a torn tail stays the end of its file. */
  #current: string | undefined;
  #unsynced = new Set<string>();
  #syncFailure: Error | undefined;

  constructor(shuffle: string, options: SegmentOptions) {
    this.#options = options;
    this.#folder = join(options.parent, shuffle);
  }

  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  get paths(): string[] {
    return [...this.#files.keys()];
  }

  recovered(path: string, sizeBytes: number, synced: boolean): void {
    this.#nextNumber = Math.max(this.#nextNumber, parseInt(basename(path), 10) + 1);
    this.#files.set(path, sizeBytes);
    this.#sizeBytes += sizeBytes;
    if (!synced) this.#unsynced.add(path).add(this.#folder).add(this.#options.parent);
  }

  append(parts: readonly Uint8Array[]): Promise<{ path: string; position: number }> {
    return this.#options.io.change(async (disk) => {
      const path = (this.#current ??= await this.#create(disk));
      const position = this.#files.get(path)!;
      try {
        await disk.write(path, position, parts);
      } catch (error) {
        // This gives back the space of a partial block. If it fails, that block must stay the file's last.
        await disk.truncate(path, position).catch(() => (this.#current = undefined));
        throw error;
      }
      this.#files.set(path, position + byteLength(parts));
      if (this.#files.get(path)! >= ROLL_AT_BYTES) this.roll();
      this.#sizeBytes += byteLength(parts);
      this.#unsynced.add(path);
      return { path, position };
    });
  }

  /** The next append begins a new segment. */
  roll(): void {
    this.#current = undefined;
  }

  /** It must not be the current one. */
  async remove(path: string): Promise<void> {
    await this.#options.io.change((disk) => disk.remove(path));
    this.#sizeBytes -= this.#files.get(path) ?? 0;
    this.#files.delete(path);
    this.#unsynced.delete(path);
  }

  /** `missing` is told of a file that is not there, and throws if it may yet come back. */
  async sync(missing: () => Promise<void>): Promise<void> {
    const paths = this.#unsynced;
    this.#unsynced = new Set();
    const syncOne = async (path: string): Promise<void> => {
      try {
        await this.#options.io.sync(path).catch((error: unknown) => {
          if (!hasCode(error, 'ENOENT')) throw error;
          return isSegmentName(basename(path)) && !this.#files.has(path) ? undefined : missing();
        });
      } catch (error) {
        // Linux drops the pages of a failed fsync, so a second one would succeed without having stored them.
        if (hasCode(error, 'EIO', 'ENOSPC', 'EDQUOT')) this.#syncFailure ??= new Error(messageOf(error));
        this.#unsynced.add(path);
        throw error;
      }
    };
    const outcomes = await Promise.allSettled([...paths].map(syncOne));
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
    if (this.#syncFailure) throw this.#syncFailure;
  }

  async #create(disk: Disk): Promise<string> {
    const { random, parent, createTries } = this.#options;
    const path = join(this.#folder, `${String(this.#nextNumber).padStart(6, '0')}-${random.hex(4)}.segment`);
    for (let tries = 1; ; tries++) {
      try {
        await disk.makeDirectory(this.#folder);
        await disk.writeFile(path, new Uint8Array(0));
        break;
      } catch (error) {
        await disk.remove(path).catch(ignore);
        if (tries >= createTries) throw error;
      }
    }
    this.#nextNumber++;
    this.#files.set(path, 0);
    this.#unsynced.add(this.#folder).add(parent);
    return path;
  }
}

/** Removes a shuffle's segments, and then its folder unless someone else has put a file there. */
export async function removeSegments(disk: Disk, folder: string): Promise<void> {
  try {
    for (const name of (await disk.list(folder)).filter(isSegmentName)) await disk.remove(join(folder, name));
    await disk.removeDirectory(folder);
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ENOTEMPTY')) throw error;
  }
}
