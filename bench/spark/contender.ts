import type { Config } from '#daemon/local/daemon-process';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { localCluster, onShoal, SparkDriver } from '../../test/spark/support/spark-driver.ts';
import { emptied } from '../../test/support/cluster-state.ts';
import { cpuSeconds, processesInGroup } from '../rig/process-use.ts';
import type { Job } from './jobs.ts';

export const VARIANTS = ['built-in', 'one-copy', 'two-copies'] as const;
export type Variant = (typeof VARIANTS)[number];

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
  readonly shuffledBytes: number;
}

/** One kind of shuffle, with an application and daemons of its own that stay warm between its turns. */
export class Contender {
  readonly variant: Variant;
  readonly spark: SparkDriver;
  #cluster: ProcessCluster | undefined;

  private constructor(variant: Variant, spark: SparkDriver) {
    this.variant = variant;
    this.spark = spark;
  }

  static async start(variant: Variant, setup: Setup): Promise<Contender> {
    const conf = {
      ...localCluster({ ...setup, memoryMb: 2048 }),
      'spark.sql.shuffle.partitions': 200,
      ...setup.conf,
    };
    const options = { version: setup.spark, areas: ['bench', 'sql'], conf, defaultJvmFlags: true };
    const contender = new Contender(variant, await SparkDriver.start(options));
    try {
      await contender.spark.open(variant === 'built-in' ? {} : await contender.#startShoal());
      await contender.spark.run('bench.Housekeeping.awaitExecutors', { count: setup.executors });
      return contender;
    } catch (error) {
      await contender.stop();
      throw error;
    }
  }

  /** Times one run, and then removes its data so that nobody else's turn pays for that. */
  async measure(job: Job, scale: number): Promise<{ result: unknown; sample: Timing }> {
    await this.spark.takeTasks();
    const before = this.#clocks();
    const result = await job.run(this.spark, scale);
    const after = this.#clocks();

    const tasks = await this.spark.takeTasks();
    const failed = tasks.find(({ outcome }) => outcome !== 'Success' && outcome !== 'TaskKilled');
    if (failed) throw new Error(`a task of ${job.name} failed on ${this.variant}: ${failed.error}`);
    await this.spark.run('bench.Housekeeping.removeShuffles');
    if (this.#cluster) await emptied(this.#cluster);
    const sample = {
      wallSeconds: after.wall - before.wall,
      sparkCpuSeconds: after.spark - before.spark,
      daemonCpuSeconds: after.daemons - before.daemons,
      shuffledBytes: tasks.reduce((sum, { bytesWritten }) => sum + bytesWritten, 0),
    };
    return { result, sample };
  }

  async stop(): Promise<void> {
    await Promise.all([this.spark.stop(), this.#cluster?.stop()]);
  }

  async #startShoal(): Promise<Config> {
    this.#cluster = await ProcessCluster.start({ workers: 2 });
    return {
      ...onShoal(this.#cluster),
      'spark.rss.push.data.replicate': this.variant === 'two-copies',
      'spark.rss.remove.shuffle.delay': 0,
    };
  }

  #clocks(): { wall: number; spark: number; daemons: number } {
    const daemons = this.#cluster ? [this.#cluster.master, ...this.#cluster.workers] : [];
    return {
      wall: performance.now() / 1000,
      spark: cpuSeconds(processesInGroup(this.spark.process.pid)),
      daemons: cpuSeconds(daemons.map(({ pid }) => pid)),
    };
  }
}
