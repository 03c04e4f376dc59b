import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '#client/index';
import { hasCode } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { TaskProcess } from '../jobs/task-process.ts';
import { ProcessCluster } from '../local/process-cluster.ts';
import type { BenchTasks, Target } from './tasks.ts';
import type { Workload } from './workload.ts';

const TASKS = new URL('./tasks.js', import.meta.url);
const ONE_PLAIN_COPY = { 'rss.push.data.replicate': false, 'rss.compression.codec': 'none' };
const REMOVAL_POLL_MS = 50;
const REMOVAL_POLLS = 600;

/** A fresh master, worker and client process, so that each peak of memory belongs to one measurement. */
export class Rig implements AsyncDisposable {
  readonly client: TaskProcess<BenchTasks>;
  readonly #cluster: ProcessCluster;
  readonly #signal: AbortSignal;

  private constructor(cluster: ProcessCluster, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#signal = signal;
    this.client = new TaskProcess(TASKS, signal);
  }

  static async start(signal: AbortSignal): Promise<Rig> {
    return new Rig(await ProcessCluster.start({ workers: 1 }), signal);
  }

  get workerPid(): number {
    return this.#cluster.workers[0]?.pid ?? NaN;
  }

  /** Makes a shuffle for `work`, and afterwards waits for its removal, which would slow whatever runs next. */
  async withShuffle<T>(workload: Workload, work: (target: Target) => Promise<T>): Promise<T> {
    const signal = this.#signal;
    const master = this.#cluster.address;
    await using app = await connect({ master, name: 'shoal-bench', config: ONE_PLAIN_COPY, signal });
    const { maps, partitions } = workload;
    await using shuffle = await app.createShuffle({ maps, partitions, signal });
    const result = await work({ handle: shuffle.handle, workload });
    await app.delete({ signal });
    for (let poll = 0; poll < REMOVAL_POLLS && (await this.#holdsData()); poll++) {
      await sleep(REMOVAL_POLL_MS, undefined, { signal });
    }
    return result;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.client[Symbol.asyncDispose]();
    await this.#cluster.stop();
  }

  async #holdsData(): Promise<boolean> {
    try {
      for (const directory of this.#cluster.workerDirectories(0)) {
        for (const name of await readdir(directory, { recursive: true })) {
          if ((await stat(join(directory, name))).size > MIB) return true;
        }
      }
      return false;
    } catch (error) {
      // A file that vanished under the scan: the removal is still going on.
      if (hasCode(error, 'ENOENT')) return true;
      throw error;
    }
  }
}
