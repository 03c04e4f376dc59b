import { join } from 'node:path';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import type { Random } from '#common/runtime/random';
import type { Disk } from '../disk/disk.ts';
import { STORE_FORMAT } from './block-format.ts';

/** Shoal touches nothing else in a base directory. */
const OWN_FOLDER = 'shoal-worker';

export interface Identity {
  readonly format: number;
  readonly cluster: string;
  readonly store: string;
  readonly worker: string;
}

/** A store's folder, locked for this worker: who it belongs to, and whether it was closed cleanly. */
export class Directory {
  /** As the operator named it. */
  readonly base: string;
  readonly root: string;
  readonly identity: Identity;
  readonly #disk: Disk;
  #unlock: (() => Promise<void>) | undefined;
  #device = 0;
  #wasClean = false;

  constructor(disk: Disk, base: string, identity: Identity) {
    this.#disk = disk;
    this.base = base;
    this.root = join(base, OWN_FOLDER);
    this.identity = identity;
  }

  get shufflesPath(): string {
    return join(this.root, 'shuffles');
  }

  get device(): number {
    return this.#device;
  }

  /** Everything in it was synced when the last worker stopped. */
  get wasClean(): boolean {
    return this.#wasClean;
  }

  async lock(): Promise<void> {
    await this.#disk.makeDirectory(this.root);
    await this.unlock();
    this.#unlock = await this.#disk.lock(join(this.root, 'lock'));
    if (!this.#unlock) throw new ShoalError('CONFLICT', `directory ${this.base} is in use by another worker`);
    this.#device = (await this.#disk.stat(this.base)).device;
  }

  /** Writes nothing that is there already, so that a full disk can be opened. */
  async prepare(): Promise<void> {
    const stored = await readIdentity(this.#disk, this.base);
    await this.#disk.makeDirectory(this.shufflesPath);
    if (stored?.worker !== this.identity.worker || stored.store !== this.identity.store) {
      const draft = join(this.root, 'store.json.new');
      await this.#disk.writeFile(draft, Buffer.from(`${JSON.stringify(this.identity)}\n`));
      await this.#disk.sync(draft);
      await this.#disk.rename(draft, join(this.root, 'store.json'));
      await this.#disk.sync(this.base);
    }
    this.#wasClean = (await this.#disk.list(this.root)).includes('clean');
    await this.#disk.remove(join(this.root, 'clean'));
    await this.#disk.sync(this.root);
  }

  /**
   * Throws unless the folder is still this store's. One that was emptied is set up again, which gives true.
   * That needs the same device as before: the bare mount point of an absent disk is no place for data.
   */
  async confirm(): Promise<boolean> {
    const stored = await readIdentity(this.#disk, this.base);
    if (stored && stored.store !== this.identity.store) throw new Error('it now holds another store');
    if (stored && (await this.#disk.list(this.root)).includes('shuffles')) return false;
    if ((await this.#disk.stat(this.base)).device !== this.#device)
      throw new Error('its file system is not mounted');
    await this.lock();
    await this.prepare();
    return true;
  }

  async markClean(): Promise<void> {
    await this.#disk.writeFile(join(this.root, 'clean'), new Uint8Array(0));
  }

  async unlock(): Promise<void> {
    const unlock = this.#unlock;
    this.#unlock = undefined;
    await unlock?.();
  }
}

/** Locks all of a worker's directories, or none. Each is checked before any is written to. */
export async function lockDirectories(
  disk: Disk,
  bases: readonly string[],
  cluster: string,
  random: Random,
): Promise<Directory[]> {
  const stored: (Identity | undefined)[] = [];
  for (const base of bases) {
    const identity = await naming(base, () => readIdentity(disk, base));
    if (identity) checkIdentity(base, identity, cluster);
    const twin = stored.findIndex((other) => identity && other?.store === identity.store);
    if (twin >= 0)
      throw new ShoalError('INVALID_CONFIG', `directories ${bases[twin]!} and ${base} hold the same store`);
    stored.push(identity);
  }
  const worker = stored.find((identity) => identity)?.worker ?? random.hex(8);
  const directories = bases.map((base, index) => {
    const store = stored[index]?.store ?? random.hex(8);
    return new Directory(disk, base, { format: STORE_FORMAT, cluster, store, worker });
  });
  try {
    for (const directory of directories) {
      await naming(directory.base, async () => {
        await disk.makeDirectory(directory.base, true);
        await directory.lock();
      });
    }
  } catch (error) {
    await Promise.allSettled(directories.map((directory) => directory.unlock()));
    throw error;
  }
  return directories;
}

/** Gives any failure of `step` the directory's name. */
export async function naming<T>(base: string, step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    if (cause instanceof ShoalError) throw cause;
    throw new ShoalError('INVALID_CONFIG', `cannot use directory ${base}: ${messageOf(cause)}`, { cause });
  }
}

async function readIdentity(disk: Disk, base: string): Promise<Identity | undefined> {
  try {
    return JSON.parse((await disk.readFile(join(base, OWN_FOLDER, 'store.json'))).toString()) as Identity;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    throw error instanceof SyntaxError ? new Error(`${OWN_FOLDER}/store.json is damaged`) : error;
  }
}

function checkIdentity(base: string, identity: Partial<Identity>, cluster: string): void {
  const { format = 0, store = '', worker = '' } = identity;
  if (format > STORE_FORMAT) {
    const problem = `has format ${format}, and this release reads up to ${STORE_FORMAT}: upgrade Shoal`;
    throw new ShoalError('UNSUPPORTED', `directory ${base} ${problem}`);
  }
  if (!/^[0-9a-f]{16}:[0-9a-f]{16}$/.test(`${store}:${worker}`)) {
    throw new ShoalError(
      'INVALID_CONFIG',
      `cannot use directory ${base}: ${OWN_FOLDER}/store.json is damaged`,
    );
  }
  if (identity.cluster !== cluster) {
    const names = `cluster ${JSON.stringify(identity.cluster)}, and rss.cluster.name is ${JSON.stringify(cluster)}`;
    throw new ShoalError('INVALID_CONFIG', `directory ${base} belongs to ${names}`);
  }
}
