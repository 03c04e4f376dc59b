import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { lengthBytes, writeLength } from '../batch-payload.ts';

export interface Extent {
  readonly file: SpillFile;
  readonly from: number;
  readonly to: number;
}

/** A run is a stretch of sorted records in a spill file, each after its length. */
export interface Run extends Extent {
  readonly longestBytes: number;
}

/** A file of runs. */
export class SpillFile implements AsyncDisposable {
  readonly runs: Run[] = [];
  readonly #handle: FileHandle;
  readonly #directory: string;
  #sizeBytes = 0;

  private constructor(handle: FileHandle, directory: string) {
    this.#handle = handle;
    this.#directory = directory;
  }

  /** The file has no name from the start, so it goes with its descriptor, however the process ends. */
  static async create(directory: string): Promise<SpillFile> {
    const path = join(directory, `shoal-spill-${randomUUID()}`);
    const file = new SpillFile(await explained(directory, open(path, 'wx+', 0o600)), directory);
    await explained(directory, unlink(path)).catch(async (error: unknown) => {
      await file[Symbol.asyncDispose]();
      throw error;
    });
    return file;
  }

  /** A file with a name passes runs from one process to another. */
  static async named(path: string, flags: 'w' | 'r'): Promise<SpillFile> {
    return new SpillFile(await explained(dirname(path), open(path, flags, 0o600)), dirname(path));
  }

  async addRun(
    batches: AsyncIterable<Uint8Array[]> | Iterable<Uint8Array[]>,
    blockBytes: number,
  ): Promise<void> {
    const from = this.#sizeBytes;
    const block = Buffer.allocUnsafeSlow(blockBytes);
    let [filled, longestBytes] = [0, 0];
    for await (const records of batches) {
      for (const record of records) {
        const { length } = record;
        if (filled + lengthBytes(length) + length > blockBytes) {
          await this.#append(block.subarray(0, filled));
          filled = 0;
        }
        filled = writeLength(block, filled, length);
        longestBytes = Math.max(longestBytes, length);
        if (filled + length <= blockBytes) {
          block.set(record, filled);
          filled += length;
        } else {
          for (const part of [block.subarray(0, filled), record]) await this.#append(part);
          filled = 0;
        }
      }
    }
    await this.#append(block.subarray(0, filled));
    this.runs.push({ file: this, from, to: this.#sizeBytes, longestBytes });
  }

  /** Gives a buffer of its own. */
  async read(position: number, length: number): Promise<Uint8Array> {
    const bytes = new Uint8Array(Buffer.allocUnsafeSlow(length).buffer);
    for (let filled = 0; filled < length;) {
      const reading = this.#handle.read(bytes, filled, length - filled, position + filled);
      const { bytesRead } = await explained(this.#directory, reading);
      if (bytesRead === 0) throw new ShoalError('INTERNAL', `a spill file in ${this.#directory} has shrunk`);
      filled += bytesRead;
    }
    return bytes;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#handle.close();
  }

  async #append(bytes: Uint8Array): Promise<void> {
    await explained(this.#directory, this.#handle.appendFile(bytes));
    this.#sizeBytes += bytes.length;
  }
}

function explained<T>(directory: string, step: Promise<T>): Promise<T> {
  return step.catch((cause: unknown) => {
    const code = hasCode(cause, 'ENOSPC', 'EDQUOT') ? 'NO_CAPACITY' : 'INVALID_CONFIG';
    throw new ShoalError(code, `cannot spill to ${directory}: ${messageOf(cause)}`, { cause });
  });
}
