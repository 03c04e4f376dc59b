import { join } from 'node:path';
import type { DiskKind } from '#common/settings/directories';
import type { Disk } from '../../disk/disk.ts';
import { diskFault } from '../../disk/disk-faults.ts';
import { type Identity, IDENTITY_FILE, OWN_FOLDER, readIdentity, writeJson } from './identity.ts';
import { isUnmounted, mountOf } from './mounts.ts';

/** What a starting worker has made of one of `rss.worker.base.dirs`. */
export interface DirectoryPlan {
  /** The path is as the operator named it. */
  readonly base: string;
  readonly identity: Identity;
  /** Where its file system belongs. */
  readonly mount: string;
  /** How many of the worker's directories are on that file system. */
  readonly sharers: number;
  readonly kind?: DiskKind | undefined;
  readonly capacityBytes?: number | undefined;
  /** Concurrent writes, in place of its share of `rss.push.io.threads`. */
  readonly writes?: number | undefined;
}

/** A store's folder: who it belongs to, whether this worker has locked it, and whether it was closed cleanly. */
export class Directory {
  readonly plan: DirectoryPlan;
  readonly base: string;
  readonly root: string;
  readonly identity: Identity;
  readonly #disk: Disk;
  #unlock: (() => Promise<void>) | undefined;
  #mount: string;
  #device = 0;
  #readable = false;
  #prepared = false;
  #wasClean = false;

  constructor(disk: Disk, plan: DirectoryPlan) {
    this.#disk = disk;
    this.plan = plan;
    this.base = plan.base;
    this.root = join(plan.base, OWN_FOLDER);
    this.identity = plan.identity;
    this.#mount = plan.mount;
  }

  get shufflesPath(): string {
    return join(this.root, 'shuffles');
  }

  get device(): number {
    return this.#device;
  }

  get locked(): boolean {
    return this.#unlock !== undefined;
  }

  /** This store has been found in the folder, or set up there. */
  get readable(): boolean {
    return this.#readable;
  }

  /** Everything in it was synced when the last worker stopped. */
  get wasClean(): boolean {
    return this.#wasClean;
  }

  /** Gives false if another worker has it. A directory that vanishes while in use is not made again. */
  async lock(): Promise<boolean> {
    if (!this.#prepared) await this.#disk.makeDirectory(this.base, true);
    await this.#disk.makeDirectory(this.root);
    await this.unlock();
    this.#unlock = await this.#disk.lock(join(this.root, 'lock'));
    return this.locked;
  }

  /** Throws unless the folder is this store's and ready for use. One that was emptied is set up again, which gives true. */
  async confirm(): Promise<boolean> {
    const stored = await readIdentity(this.#disk, this.base);
    if (stored?.store !== this.identity.store) {
      await this.#checkMounted();
      if (stored) throw diskFault('it now holds another store, which the worker takes when it restarts');
    }
    const names = stored ? await this.#disk.list(this.root) : [];
    const intact = names.includes('shuffles');
    if (this.#prepared && intact) return false;
    const emptied = this.#prepared;
    this.#readable ||= intact;
    this.#wasClean ||= names.includes('clean');
    this.#device = (await mountOf(this.#disk, this.base)).device;
    if ((emptied || !this.locked) && !(await this.lock())) throw diskFault('it is in use by another worker');
    await this.#prepare(stored);
    return emptied;
  }

  async markClean(): Promise<void> {
    if (this.#prepared) await this.#disk.writeFile(join(this.root, 'clean'), new Uint8Array(0));
  }

  async unlock(): Promise<void> {
    const unlock = this.#unlock;
    this.#unlock = undefined;
    await unlock?.();
  }

  async #checkMounted(): Promise<void> {
    const mount = await mountOf(this.#disk, this.base);
    if (await isUnmounted(this.#disk, this.base, mount, this.#mount)) {
      const advice = `to do without that disk, make an empty folder ${this.root}`;
      throw diskFault(`its file system is not mounted on ${this.#mount} (${advice})`);
    }
    this.#mount = mount.path;
  }

  /** Writes nothing that is there already, so that a full disk can be opened. */
  async #prepare(stored: Identity | undefined): Promise<void> {
    await this.#disk.makeDirectory(this.shufflesPath);
    if (stored?.worker !== this.identity.worker) {
      await writeJson(this.#disk, join(this.root, IDENTITY_FILE), this.identity);
      await this.#disk.sync(this.base);
    }
    await this.#disk.remove(join(this.root, 'clean'));
    await this.#disk.sync(this.root);
    this.#prepared = this.#readable = true;
  }
}
