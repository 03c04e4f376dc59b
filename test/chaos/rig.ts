import { spawnSync } from 'node:child_process';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { GroupCluster } from '../support/group-cluster.ts';
import { BridgedNetwork, type Namespace } from '../support/namespaces.ts';
import { Tmpfs } from '../support/tmpfs.ts';

export const WORKERS = 3;
const MASTERS = 3;
const DISK_MIB = 192;
/** The one setting that is not a default: a 4 MiB pool, so that small jobs reach the disk too. */
const SMALL_POOL = { 'rss.worker.flush.queue.capacity': 16 };

export type Equipment = 'disks' | 'network' | 'group';

const PROGRAMS: Record<Equipment, string[]> = {
  disks: ['mount', 'umount'],
  network: ['ip', 'nft', 'nsenter', 'unshare'],
  group: ['etcd'],
};

/** What this machine lacks to give each daemon a file system or a network namespace, or to run a group of masters. */
export function lacking(equipment: Equipment): string | undefined {
  if (process.platform !== 'linux') return 'Linux';
  if (equipment !== 'group' && process.getuid?.() !== 0) return 'root';
  return PROGRAMS[equipment].find((program) => spawnSync(program, ['-V']).error);
}

/** The cluster under test, with the file systems and the network that it runs on. */
export class Rig {
  readonly disks: Tmpfs[] = [];
  network: BridgedNetwork | undefined;
  #cluster: ProcessCluster | GroupCluster | undefined;

  static async start(equipment: ReadonlySet<Equipment>): Promise<Rig> {
    const rig = new Rig();
    try {
      if (equipment.has('disks')) while (rig.disks.length < WORKERS) rig.disks.push(new Tmpfs(DISK_MIB));
      const grouped = equipment.has('group');
      if (equipment.has('network'))
        rig.network = await BridgedNetwork.create(WORKERS + (grouped ? MASTERS : 0));
      await (grouped ? rig.#startGroup() : rig.#startSingle());
      for (let index = 0; index < WORKERS; index++) await rig.startWorker(index);
      return rig;
    } catch (error) {
      await rig.stop();
      throw error;
    }
  }

  get cluster(): ProcessCluster | GroupCluster {
    return this.#cluster!;
  }

  get masters(): DaemonProcess[] {
    return this.cluster instanceof GroupCluster ? [...this.cluster.masters] : [this.cluster.master];
  }

  get masterNodes(): Namespace[] | undefined {
    return this.network?.nodes.slice(WORKERS);
  }

  directory(worker: number): string {
    return this.disks[worker]?.path ?? this.cluster.workerDirectories(worker)[0]!;
  }

  async startWorker(index: number): Promise<void> {
    await this.cluster.startWorker(index, {
      config: { 'worker.base.dirs': this.directory(index) },
      wrapper: this.network?.nodes[index]!.wrapper,
    });
  }

  async stop(): Promise<void> {
    await this.#cluster?.stop();
    this.network?.remove();
    await Promise.all(this.disks.map((disk) => disk.remove()));
  }

  async #startSingle(): Promise<void> {
    const open = this.network && {
      'rss.master.address': `${this.network.address}:0`,
      'rss.auth.enabled': false,
    };
    this.#cluster = await ProcessCluster.start({ workers: 0, config: { ...SMALL_POOL, ...open } });
  }

  async #startGroup(): Promise<void> {
    const options = { masters: MASTERS, workers: 0, config: SMALL_POOL, namespaces: this.masterNodes };
    this.#cluster = await GroupCluster.prepare(options);
    await this.#cluster.start();
  }
}
