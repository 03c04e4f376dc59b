import { randomBytes } from 'node:crypto';
import { statSync, truncateSync } from 'node:fs';
import { appendFile, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { sum } from '#common/collections';
import { readSpace } from '#common/runtime/file-system-space';
import { MIB } from '#common/protocol/limits';

const FILE = 'spare-space';
/** LevelDB rewrites its log of up to 4 MiB when it opens, and a compaction needs more as the store grows. */
const LEAST_BYTES = 8 * MIB;
const MOST_BYTES = 64 * MIB;
const STEP_BYTES = MIB / 4;

/** A file that holds space for the master's store. When others have filled the disk, it is given up piece by piece. */
export class SpareSpace {
  /** Some of it has been given up, and the disk has no room to put it back. */
  short = false;
  readonly #directory: string;
  readonly #path: string;

  constructor(directory: string) {
    this.#directory = directory;
    this.#path = join(directory, FILE);
  }

  /** Gives false if none was left. Only a little goes at first, since whoever filled the disk may take it too. */
  giveUp(tries: number): boolean {
    const sizeBytes = sizeOf(this.#path);
    this.short = true;
    if (sizeBytes > 0) truncateSync(this.#path, Math.max(0, sizeBytes - STEP_BYTES * 2 ** tries));
    return sizeBytes > 0;
  }

  /** Makes it whole again, if the disk has as much room again besides. */
  async refill(): Promise<void> {
    const names = (await readdir(this.#directory)).filter((name) => /\.(ldb|sst)$/.test(name));
    const storeBytes = sum(names, (name) => sizeOf(join(this.#directory, name)));
    const wantedBytes = Math.min(LEAST_BYTES + storeBytes, MOST_BYTES);
    let heldBytes = sizeOf(this.#path);
    if (
      heldBytes < wantedBytes &&
      (await readSpace(this.#directory)).freeBytes >= 2 * (wantedBytes - heldBytes)
    ) {
      // A file system that compresses would store zeros in no space at all.
      const piece = randomBytes(MIB);
      for (; heldBytes < wantedBytes; heldBytes += MIB) await appendFile(this.#path, piece, { mode: 0o600 });
    }
    this.short = heldBytes < wantedBytes && (await readSpace(this.#directory)).freeBytes < LEAST_BYTES;
  }
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** LevelDB gives only the system's text, and no code. */
export function isOutOfSpace(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return /no space left on device|quota exceeded/i.test(error.message) || isOutOfSpace(error.cause);
}
