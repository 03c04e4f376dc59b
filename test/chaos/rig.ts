import { spawnSync } from 'node:child_process';
import { ProcessCluster } from '../../packages/cli/src/local/process-cluster.ts';
import { BridgedNetwork } from '../support/namespaces.ts';
import { Tmpfs } from '../support/tmpfs.ts';

export const WORKERS = 3;
const DISK_MIB = 192;
/** The one setting that is not a default: a 4 MiB pool, so that small jobs reach the disk too. */
const SMALL_POOL = { 'rss.worker.flush.queue.capacity': 16 };

export type Equipment = 'disks' | 'network';

const PROGRAMS: Record<Equipment, string[]> = {
  disks: ['mount', 'umount'],
  network: ['ip', 'nft', 'nsenter', 'unshare'],
};

/** What this machine lacks to give each worker a file system, or a network namespace, of its own. */
export function lacking(equipment: Equipment): string | undefined {
  if (process.platform !== 'linux' || process.getuid?.() !== 0) return 'root on Linux';
  return PROGRAMS[equipment].find((program) => spawnSync(program, ['-V']).error);
}

/** The cluster under test, with the file systems and the network that its workers run on. */
export class Rig {
  readonly disks: Tmpfs[] = [];
  network: BridgedNetwork | undefined;
  #cluster: ProcessCluster | undefined;

  static async start(equipment: ReadonlySet<Equipment | undefined>): Promise<Rig> {
    const rig = new Rig();
    try {
      if (equipment.has('disks')) while (rig.disks.length < WORKERS) rig.disks.push(new Tmpfs(DISK_MIB));
      if (equipment.has('network')) rig.network = await BridgedNetwork.create(WORKERS);
      const open = rig.network && {
        'rss.master.address': `${rig.network.address}:0`,
        'rss.auth.enabled': false,
      };
      rig.#cluster = await ProcessCluster.start({ workers: 0, config: { ...SMALL_POOL, ...open } });
      for (let index = 0; index < WORKERS; index++) await rig.startWorker(index);
      return rig;
    } catch (error) {
      await rig.stop();
      throw error;
    }
  }

  get cluster(): ProcessCluster {
    return this.#cluster!;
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
}
