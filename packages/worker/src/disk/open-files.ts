import { close, fstat, readvSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { promisify } from 'node:util';
import { LRUCache } from 'lru-cache';
import { byteLength } from '#common/bytes';
import { ignore } from '#common/runtime/waiting';
import type { CachedFile, Extent } from './disk.ts';
import type { Linux } from './linux.ts';

const MAX_FILES = 64;
const IDLE_MS = 1000;
/** One vectored read takes no more. */
const MAX_TARGETS = 1024;
/** These are ext4, XFS, Btrfs, F2FS, tmpfs and overlayfs. Others, such as NFS and FUSE, may wait even for a cached page. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0xf2f52010, 0x01021994, 0x794c7630];

const pages = new Uint8Array(1024);

class OpenFile implements CachedFile {
  readonly #linux: Linux;
  readonly #descriptor: number;
  readonly #address: number;
  readonly sizeBytes: number;
  used = true;

  constructor(linux: Linux, descriptor: number, address: number, sizeBytes: number) {
    this.#linux = linux;
    this.#descriptor = descriptor;
    this.#address = address;
    this.sizeBytes = sizeBytes;
  }

  has(position: number, length: number): boolean {
    const { pageBytes } = this.#linux;
    const end = position + length;
    if (end > this.sizeBytes) return false;
    for (let from = position - (position % pageBytes); from < end; from += pages.length * pageBytes) {
      const count = Math.min(pages.length, Math.ceil((end - from) / pageBytes));
      if (!this.#linux.residency(this.#address + from, count * pageBytes, pages)) return false;
      for (let page = 0; page < count; page++) if ((pages[page]! & 1) === 0) return false;
    }
    return true;
  }

  tryRead(extents: readonly Extent[]): boolean {
    if (!extents.every(({ position, targets }) => this.has(position, byteLength(targets)))) return false;
    try {
      for (const { position, targets } of extents) {
        for (let from = 0, at = position; from < targets.length; from += MAX_TARGETS) {
          const some = targets.slice(from, from + MAX_TARGETS);
          if (readvSync(this.#descriptor, some, at) < byteLength(some)) return false;
          at += byteLength(some);
        }
      }
      return true;
    } catch {
      // The ordinary read meets the same fault, and reports it.
      return false;
    }
  }

  sendTo(socket: number, position: number, length: number): number {
    return this.#linux.sendFile(socket, this.#descriptor, position, length);
  }

  /** The last close of a removed file frees its blocks, so that one is left to another thread. */
  close(): void {
    this.#linux.unmap(this.#address, this.sizeBytes);
    close(this.#descriptor, ignore);
  }
}

/**
 * Keeps open the files that are being read, so that what is in the page cache needs no trip to another thread. Opening
 * may wait for the disk, so a file gets here only from an ordinary read that has succeeded.
 */
export class OpenFiles {
  readonly #linux: Linux;
  readonly #files = new LRUCache<string, OpenFile>({ max: MAX_FILES, dispose: (file) => file.close() });
  /** Each file that is being changed has here the number of changes under way. */
  readonly #changing = new Map<string, number>();
  /** A file that is on its way here when any is removed may be that one. */
  #removals = 0;
  readonly #isLocal = new Map<number, boolean>();
  #sweeper: NodeJS.Timeout | undefined;

  constructor(linux: Linux) {
    this.#linux = linux;
  }

  /** The file must be used at once, and not be kept. On XFS a read waits for a write, so none is given during one. */
  get(path: string): CachedFile | undefined {
    const file = this.#changing.has(path) ? undefined : this.#files.get(path);
    if (file) file.used = true;
    return file;
  }

  /** Gives the function that takes over the descriptor of a read that starts now, and closes it sooner or later. */
  adopter(path: string): (descriptor: number) => Promise<void> {
    const removals = this.#removals;
    return async (descriptor) => {
      const file = await this.#prepare(path, descriptor).catch(() => undefined);
      if (!file) return close(descriptor, ignore);
      if (removals !== this.#removals) return file.close();
      this.#files.set(path, file);
      this.#sweeper ??= setInterval(() => this.#closeIdle(), IDLE_MS).unref();
    };
  }

  async whileChanging<T>(path: string, change: () => Promise<T>): Promise<T> {
    this.#changing.set(path, (this.#changing.get(path) ?? 0) + 1);
    try {
      return await change();
    } finally {
      const left = this.#changing.get(path)! - 1;
      if (left > 0) this.#changing.set(path, left);
      else this.#changing.delete(path);
    }
  }

  /** The file is being removed, and its space must come back now. */
  forget(path: string): void {
    this.#removals++;
    this.#files.delete(path);
  }

  async #prepare(path: string, descriptor: number): Promise<OpenFile | undefined> {
    const { size, dev } = await promisify(fstat)(descriptor);
    if (!this.#isLocal.has(dev))
      this.#isLocal.set(dev, LOCAL_FILE_SYSTEMS.includes((await statfs(path)).type >>> 0));
    if (!this.#isLocal.get(dev) || this.#files.peek(path)?.sizeBytes === size) return undefined;
    // Linux also tells only a file's owner which of its pages are cached.
    const address = this.#linux.keepAccessTime(descriptor) ? this.#linux.map(descriptor, size) : -1;
    return address === -1 ? undefined : new OpenFile(this.#linux, descriptor, address, size);
  }

  #closeIdle(): void {
    for (const [path, file] of [...this.#files]) {
      if (!file.used) this.#files.delete(path);
      file.used = false;
    }
    if (this.#files.size > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }
}
