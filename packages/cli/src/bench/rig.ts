import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type ShuffleOptions } from '#client/index';
import { sum } from '#common/collections';
import { hasCode } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { ignore } from '#common/runtime/waiting';
import { TaskProcess } from '../jobs/task-process.ts';
import type { Config, DaemonProcess } from '../local/daemon-process.ts';
import { ProcessCluster } from '../local/process-cluster.ts';
import { cpuSeconds, resetPeak, residentBytes } from './process-use.ts';
import type { Sample } from './result.ts';
import type { Access, Bench } from './suite.ts';
import type { BenchTasks, Target } from './tasks.ts';
import { bytesOf, type Workload } from './workload.ts';

const TASKS = new URL('./tasks.js', import.meta.url);
const ONE_PLAIN_COPY = { 'rss.push.data.replicate': false, 'rss.compression.codec': 'none' };
const REMOVAL_POLL_MS = 50;
const REMOVAL_POLLS = 1200;
/** Has a daemon collect its garbage on a signal, so that its heap shows what it keeps. */
export const COLLECTING = {
  NODE_OPTIONS: "--expose-gc --import=data:text/javascript,process.on('SIGUSR2',()=>gc())",
};

export interface Variant extends Pick<ShuffleOptions, 'locality' | 'tags'> {
  readonly config?: Config;
}

/** Its value is in MiB of records a second. */
export interface Phase extends Sample {
  readonly seconds: number;
}

/** Fresh daemons, unless the user has given a cluster, and a fresh client process. */
export class Rig implements AsyncDisposable {
  readonly client: TaskProcess<BenchTasks>;
  readonly access: Access;
  readonly #cluster: ProcessCluster | undefined;
  readonly #signal: AbortSignal;

  private constructor({ given, signal }: Bench, cluster: ProcessCluster | undefined) {
    this.#cluster = cluster;
    this.#signal = signal;
    this.access = given ?? { master: cluster!.address, config: {} };
    this.client = this.newClient();
  }

  /** `workers` has the settings of each. */
  static async start(
    bench: Bench,
    workers: (cluster: ProcessCluster) => Config[] = () => [{}],
  ): Promise<Rig> {
    const cluster = bench.given ? undefined : await ProcessCluster.start({ workers: 0, env: COLLECTING });
    const rig = new Rig(bench, cluster);
    try {
      if (cluster)
        await Promise.all(workers(cluster).map((config, index) => cluster.startWorker(index, { config })));
      return rig;
    } catch (error) {
      await rig[Symbol.asyncDispose]();
      throw error;
    }
  }

  /** Only of a cluster of its own. */
  get master(): DaemonProcess {
    return this.#cluster!.master;
  }

  get workers(): readonly DaemonProcess[] {
    return this.#cluster?.workers ?? [];
  }

  newClient(nodeFlags?: string[]): TaskProcess<BenchTasks> {
    return new TaskProcess(TASKS, this.#signal, nodeFlags);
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
      return await work({ ...access, handle });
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
  ): Promise<Record<'push' | 'fetch', Phase>> {
    return this.withShuffle(workload, variant, async (target) => ({
      push: await this.phase(workload, () => this.client.run('push', { target, workload })),
      fetch: await this.phase(workload, () => this.client.run('fetch', { target, workload, everyByte })),
    }));
  }

  /** `work` gives the seconds that it took. */
  async phase(workload: Workload, work: () => Promise<number>, clients = [this.client]): Promise<Phase> {
    const workers = this.workers.map(({ pid }) => pid);
    const tasks = clients.map(({ pid }) => pid!);
    const all = [...tasks, ...workers, ...(this.#cluster ? [this.master.pid] : [])];
    all.forEach(resetPeak);
    const before = cpuSeconds(all);
    const seconds = await work();
    const peakOf = (pids: number[]): number => Math.max(...pids.map((pid) => residentBytes(pid, 'peak')));
    return {
      seconds,
      value: bytesOf(workload) / MIB / seconds,
      cpuSecondsPerGib: (cpuSeconds(all) - before) / (bytesOf(workload) / 1024 / MIB),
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

/** The sum of a metric's series. */
export async function metricOf(daemon: DaemonProcess, name: string): Promise<number> {
  const page = await (
    await fetch(`${daemon.httpUrl}/metrics`, { signal: AbortSignal.timeout(60_000) })
  ).text();
  return sum(page.matchAll(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, 'gm')), ([, value]) => Number(value));
}

/** What a daemon's heap holds after a collection. */
export async function liveHeapBytes(daemon: DaemonProcess): Promise<number> {
  daemon.signal('SIGUSR2');
  await sleep(200);
  return metricOf(daemon, 'nodejs_heap_size_used_bytes');
}
