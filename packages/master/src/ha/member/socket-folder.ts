import { type FileHandle, mkdir, mkdtemp, open, readdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { messageOf, ShoalError } from '#common/errors';

const PREFIX = 'sockets-';
/** A socket's path has at most 103 bytes on macOS, and a peer's name in the folder takes 19 of them. */
const LONGEST_PATH_BYTES = 84;

/**
 * The folder of one run's Unix sockets, which only its owner can enter. It lies with the member's data, since a system
 * sweeps old files out of its temporary folders.
 */
export class SocketFolder {
  /** etcd works in this folder, and names its sockets relative to it. */
  readonly path: string;
  #handle: FileHandle | undefined;

  private constructor(path: string) {
    this.path = path;
  }

  static async create(dataDirectory: string): Promise<SocketFolder> {
    try {
      await mkdir(dataDirectory, { recursive: true, mode: 0o700 });
      const folder = new SocketFolder(await mkdtemp(join(dataDirectory, PREFIX)));
      if (Buffer.byteLength(folder.path) > LONGEST_PATH_BYTES) await folder.#shorten();
      return folder;
    } catch (cause) {
      throw new ShoalError('INVALID_CONFIG', `cannot use rss.ha.storage.dir: ${messageOf(cause)}`, { cause });
    }
  }

  /** A way to the folder, for this process alone, that is short enough for a socket's path. */
  get shortPath(): string {
    return this.#handle ? `/proc/self/fd/${this.#handle.fd}` : this.path;
  }

  /** Removes those that a power cut has left. The member must be running, which proves that no other uses its data. */
  async removeEarlier(): Promise<void> {
    for (const name of await readdir(dirname(this.path))) {
      if (name.startsWith(PREFIX) && name !== basename(this.path))
        await rm(join(dirname(this.path), name), { recursive: true, force: true });
    }
  }

  async remove(): Promise<void> {
    await this.#handle?.close();
    await rm(this.path, { recursive: true, force: true });
  }

  async #shorten(): Promise<void> {
    if (process.platform === 'linux') this.#handle = await open(this.path, 'r');
    else {
      await this.remove();
      throw new Error(`${this.path} is to hold sockets, and so may have only ${LONGEST_PATH_BYTES} bytes`);
    }
  }
}
