import { randomBytes } from 'node:crypto';
import { type FileHandle, open, rename, unlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { hasCode } from '../errors.ts';
import { checkAborted } from '../runtime/waiting.ts';
import { StoreFault } from './requests.ts';

/** Gives the name that a draft would take, if this file is one. */
export function draftedName(fileName: string): string | undefined {
  return /^\.([^.].*)\.[\da-f]{16}\.draft$/s.exec(fileName)?.[1];
}

/** A file that is written under a hidden name, from start to end through one descriptor, as a mounted HDFS requires. */
export class Draft {
  readonly #target: string;
  readonly #path: string;
  #file: FileHandle | undefined;
  #isBegun = false;
  #isDiscarded = false;

  constructor(target: string) {
    this.#target = target;
    this.#path = join(dirname(target), `.${basename(target)}.${randomBytes(8).toString('hex')}.draft`);
  }

  /** Until then, nothing has reached the file system. */
  get isBegun(): boolean {
    return this.#isBegun;
  }

  async create(): Promise<void> {
    this.#isBegun = true;
    this.#file = await open(this.#path, 'wx', 0o600);
    // Its writer may have given up while the mount hung.
    if (this.#isDiscarded) await this.discard();
  }

  async append(bytes: Uint8Array): Promise<void> {
    const file = this.#opened();
    for (let done = 0; done < bytes.length;) done += (await file.write(bytes, done)).bytesWritten;
  }

  async publish(signal: AbortSignal): Promise<void> {
    const file = this.#opened();
    await file.sync();
    await file.close();
    // A caller that has given up may have reused its buffer during the write.
    checkAborted(signal);
    await rename(this.#path, this.#target);
    await syncFolder(dirname(this.#target));
  }

  async discard(): Promise<void> {
    this.#isDiscarded = true;
    try {
      await this.#file?.close();
    } finally {
      await removeFile(this.#path);
    }
  }

  #opened(): FileHandle {
    if (!this.#file || this.#isDiscarded) throw new StoreFault('the upload was aborted');
    return this.#file;
  }
}

/** Gives false if there was no such file. */
export async function removeFile(path: string): Promise<boolean> {
  try {
    await unlink(path);
    return true;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return false;
    throw error;
  }
}

export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  try {
    await folder.sync();
  } catch (error) {
    // Some network file systems have no such call, since their server makes each rename durable.
    if (!hasCode(error, 'EINVAL', 'ENOTSUP', 'ENOSYS')) throw error;
  } finally {
    await folder.close();
  }
}
