import { sum } from '#common/collections';
import type { Config } from '#daemon/local/daemon-process';
import { localCluster, SparkDriver } from '../../test/spark/support/spark-driver.ts';
import { cpuSeconds, processesInGroup, resetPeak, residentBytes } from '../rig/process-use.ts';
import { startCeleborn } from './celeborn.ts';
import type { Job } from './jobs.ts';
import { type Service, startReleased, startShoal } from './service.ts';

const ONE_COPY = { 'spark.rss.push.data.replicate': false };

const SERVICES = {
  'built-in': () => Promise.resolve(undefined),
  'one-copy': () => startShoal(ONE_COPY),
  'two-copies': () => startShoal({}),
  released: () => startReleased(ONE_COPY),
  celeborn({ spark }) {
    if (!process.env.CELEBORN_HOME) throw new Error('set CELEBORN_HOME to an installation of Celeborn');
    return startCeleborn(process.env.CELEBORN_HOME, spark);
  },
} satisfies Record<string, (setup: Setup) => Promise<Service | undefined>>;

export type Variant = keyof typeof SERVICES;
export const VARIANTS = Object.keys(SERVICES) as Variant[];

export interface Setup {
  readonly spark: string;
  readonly executors: number;
  readonly cores: number;
  readonly conf: Config;
}

export interface Timing {
  readonly wallSeconds: number;
  /** This counts the driver and the executors. */
  readonly sparkCpuSeconds: number;
  readonly daemonCpuSeconds: number;
  readonly workerCpuSeconds: number;
  /** This adds up the workers' peaks of resident memory. */
  readonly workerPeakBytes: number;
  readonly shuffledBytes: number;
  readonly storedBytes: number;
}

/** One kind of shuffle, with an application and daemons of its own that stay warm between its turns. */
export class Contender {
  readonly variant: Variant;
  readonly spark: SparkDriver;
  readonly #service: Service | undefined;

  private constructor(variant: Variant, spark: SparkDriver, service: Service | undefined) {
    this.variant = variant;
    this.spark = spark;
    this.#service = service;
  }

  static async start(variant: Variant, setup: Setup): Promise<Contender> {
    const service = await SERVICES[variant](setup);
    const conf = {
      ...localCluster({ ...setup, memoryMb: 2048 }),
      'spark.sql.shuffle.partitions': 200,
      ...service?.conf,
      ...setup.conf,
    };
    const options = { version: setup.spark, areas: ['bench', 'sql'], conf, defaultJvmFlags: true };
    let spark: SparkDriver | undefined;
    try {
      spark = await SparkDriver.start(options);
      await spark.open();
      await spark.run('bench.Housekeeping.awaitExecutors', { count: setup.executors });
      return new Contender(variant, spark, service);
    } catch (error) {
      await Promise.all([spark?.stop(), service?.stop()]);
      throw error;
    }
  }

  /** Times one run, and then removes its data so that nobody else's turn pays for that. */
  async measure(job: Job, scale: number): Promise<{ result: unknown; sample: Timing }> {
    const workers = this.#service?.workers ?? [];
    await this.spark.takeTasks();
    workers.forEach(resetPeak);
    const before = this.#clocks();
    const result = await job.run(this.spark, scale);
    const after = this.#clocks();

    const tasks = await this.spark.takeTasks();
    const failed = tasks.find(({ outcome }) => outcome !== 'Success' && outcome !== 'TaskKilled');
    if (failed) throw new Error(`a task of ${job.name} failed on ${this.variant}: ${failed.error}`);
    const sample = {
      wallSeconds: after.wall - before.wall,
      sparkCpuSeconds: after.spark - before.spark,
      daemonCpuSeconds: after.master + after.workers - before.master - before.workers,
      workerCpuSeconds: after.workers - before.workers,
      workerPeakBytes: sum(workers, (pid) => residentBytes(pid, 'peak')),
      shuffledBytes: sum(tasks, ({ bytesWritten }) => bytesWritten),
      storedBytes: (await this.#service?.storedBytes()) ?? 0,
    };
    await this.spark.run('bench.Housekeeping.removeShuffles');
    await this.#service?.emptied();
    return { result, sample };
  }

  async stop(): Promise<void> {
    await Promise.all([this.spark.stop(), this.#service?.stop()]);
  }

  #clocks(): Record<'wall' | 'spark' | 'master' | 'workers', number> {
    return {
      wall: performance.now() / 1000,
      spark: cpuSeconds(processesInGroup(this.spark.process.pid)),
      master: cpuSeconds(this.#service ? [this.#service.master] : []),
      workers: cpuSeconds(this.#service?.workers ?? []),
    };
  }
}
