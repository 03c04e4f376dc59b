import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type ShuffleOptions } from '#client/index';
import { TaskProcess } from '#client/jobs/task-process';
import { hasCode } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { ignore } from '#common/runtime/waiting';
import type { Config, DaemonProcess } from '#daemon/local/daemon-process';
import { ProcessCluster } from '#daemon/local/process-cluster';
import type { Sample } from '../runner/result.ts';
import type { Run } from '../runner/run.ts';
import { cpuSeconds, resetPeak, residentBytes, threadSeconds } from './process-use.ts';
import { readMetric } from './read-metric.ts';
import type { Access, BenchTasks, Target } from './tasks.ts';
import { bytesOf, type Workload } from './workload.ts';

const TASKS = new URL(import.meta.resolve('#bench/rig/tasks'));
export const ONE_PLAIN_COPY = { 'rss.push.data.replicate': false, 'rss.compression.codec': 'none' };
const REMOVAL_POLL_MS = 50;
const REMOVAL_POLLS = 1200;
/** Has a daemon collect its garbage on a signal, so that its heap shows what it keeps. */
export const COLLECTING = {
  NODE_OPTIONS: "--expose-gc --import=data:text/javascript,process.on('SIGURG',()=>gc())",
};

export interface Variant extends Pick<ShuffleOptions, 'locality' | 'tags'> {
  readonly config?: Config;
}

/** Its value is in MiB of records a second. */
export interface Phase extends Sample {
  readonly seconds: number;
  readonly workerCpuSeconds: number;
  /** This is the most CPU time that any one thread of a worker took. */
  readonly busiestThreadSeconds: number;
}

interface RigRun extends Pick<Run, 'signal'> {
  readonly given?: Access | undefined;
  /** Another release's daemons and SDK stand in for this one's. */
  readonly release?: { readonly executable: string; readonly sdk: string };
}

/** Fresh daemons, unless the user has given a cluster, and a fresh client process. */
export class Rig implements AsyncDisposable {
  readonly client: TaskProcess<BenchTasks>;
  readonly access: Access;
  readonly #cluster: ProcessCluster | undefined;
  readonly #signal: AbortSignal;

  private constructor(
    { given, release, signal }: RigRun,
    cluster: ProcessCluster | undefined,
    config: Config,
  ) {
    this.#cluster = cluster;
    this.#signal = signal;
    this.access = given ?? { master: cluster!.address, config, sdk: release?.sdk };
    this.client = this.newClient();
  }

  /** `workers` has the settings of each worker, and `config` those that daemons and clients share. */
  static async start(
    bench: RigRun,
    workers: (cluster: ProcessCluster) => Config[] = () => [{}],
    config: Config = {},
  ): Promise<Rig> {
    const cluster = bench.given
      ? undefined
      : await ProcessCluster.start({
          workers: 0,
          config,
          env: COLLECTING,
          executable: bench.release?.executable,
        });
    const rig = new Rig(bench, cluster, config);
    try {
      if (cluster)
        await Promise.all(workers(cluster).map((config, index) => cluster.startWorker(index, { config })));
      return rig;
    } catch (error) {
      await rig[Symbol.asyncDispose]();
      throw error;
    }
  }

  /** Only a rig that was given no cluster has this, and a master. */
  get cluster(): ProcessCluster {
    return this.#cluster!;
  }

  get master(): DaemonProcess {
    return this.cluster.master;
  }

  get workers(): readonly DaemonProcess[] {
    return this.#cluster?.workers ?? [];
  }

  newClient(): TaskProcess<BenchTasks> {
    return new TaskProcess(TASKS, this.#signal);
  }

  /** Stops the first worker cleanly, and starts it again with default settings. */
  async restartWorker(): Promise<void> {
    await this.workers[0]!.kill('SIGINT');
    await this.#cluster!.startWorker(0);
  }

  /** Makes a shuffle for `work`, and afterwards waits for its removal, which would slow whatever runs next. */
  async withShuffle<T>(
    shape: Pick<ShuffleOptions, 'maps' | 'partitions'>,
    { config: own, ...placement }: Variant,
    work: (target: Target) => Promise<T>,
  ): Promise<T> {
    const signal = this.#signal;
    const access = {
      master: this.access.master,
      config: { ...this.access.config, ...ONE_PLAIN_COPY, ...own },
    };
    await using app = await connect({ ...access, name: 'shoal-bench', signal });
    try {
      const { handle } = await app.createShuffle({
        maps: shape.maps,
        partitions: shape.partitions,
        ...placement,
        signal,
      });
      return await work({ ...access, sdk: this.access.sdk, handle });
    } finally {
      // Otherwise it expires.
      await app.delete({ signal: AbortSignal.timeout(signal.aborted ? 2000 : 60_000) }).catch(ignore);
      for (let poll = 0; poll < REMOVAL_POLLS && !signal.aborted && (await this.#holdsData()); poll++)
        await sleep(REMOVAL_POLL_MS);
    }
  }

  pushAndFetch(
    workload: Workload,
    variant: Variant,
    everyByte: boolean,
    borrow = false,
  ): Promise<Record<'push' | 'fetch', Phase>> {
    return this.withShuffle(workload, variant, async (target) => ({
      push: await this.phase(workload, () => this.client.run('push', { target, workload })),
      fetch: await this.phase(workload, () =>
        this.client.run('fetch', { target, workload, everyByte, borrow }),
      ),
    }));
  }

  /** `work` gives the seconds that it took. */
  async phase(workload: Workload, work: () => Promise<number>, clients = [this.client]): Promise<Phase> {
    const workers = this.workers.map(({ pid }) => pid);
    const tasks = clients.map(({ pid }) => pid!);
    const all = [...tasks, ...workers, ...(this.#cluster ? [this.master.pid] : [])];
    all.forEach(resetPeak);
    const [before, ofWorkers, ofThreads] = [cpuSeconds(all), cpuSeconds(workers), threadSeconds(workers)];
    const seconds = await work();
    const peakOf = (pids: number[]): number => Math.max(...pids.map((pid) => residentBytes(pid, 'peak')));
    return {
      seconds,
      value: bytesOf(workload) / MIB / seconds,
      cpuSecondsPerGib: (cpuSeconds(all) - before) / (bytesOf(workload) / 1024 / MIB),
      workerCpuSeconds: cpuSeconds(workers) - ofWorkers,
      busiestThreadSeconds: Math.max(
        ...[...threadSeconds(workers)].map(([id, now]) => now - (ofThreads.get(id) ?? 0)),
      ),
      workerPeakBytes: peakOf(workers),
      clientPeakBytes: peakOf(tasks),
    };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.client[Symbol.asyncDispose]();
    await this.#cluster?.stop();
  }

  async #holdsData(): Promise<boolean> {
    try {
      const folder = this.#cluster?.directory;
      for (const name of folder ? await readdir(folder, { recursive: true }) : [])
        if (name.endsWith('.segment') && (await stat(join(folder!, name))).size > MIB) return true;
      return false;
    } catch (error) {
      // A file that vanished under the scan: the removal is still going on.
      if (hasCode(error, 'ENOENT')) return true;
      throw error;
    }
  }
}

/** What a daemon's heap holds after a collection. */
export async function liveHeapBytes(daemon: DaemonProcess): Promise<number> {
  daemon.signal('SIGURG');
  await sleep(200);
  return readMetric(daemon, 'nodejs_heap_size_used_bytes');
}
