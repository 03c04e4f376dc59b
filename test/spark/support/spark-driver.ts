import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Config, Exit } from '#daemon/local/daemon-process';
import { javaHome, sparkHome } from './distribution.ts';
import { platformOf } from './matrix.ts';
import { jobsJar } from './jobs-jar.ts';
import { SparkProcess } from './spark-process.ts';

const REPLY_MARK = '@reply ';

export interface DriverOptions {
  readonly version: string;
  /** The folders of `jvm/spark/src/it/java/io/shoal/it` to compile, besides `support`. */
  readonly areas: readonly string[];
  /** For every application of this driver, and for its JVM. */
  readonly conf?: Config;
  /** More jars for the jobs to compile against and run with. */
  readonly jars?: readonly string[];
  /** Jars that the plugin needs. */
  readonly classPath?: readonly string[];
  readonly defaultJvmFlags?: boolean;
}

/** One finished task attempt, as Spark's UI would show it. */
export interface Task {
  readonly stage: number;
  readonly stageAttempt: number;
  readonly partition: number;
  readonly attempt: number;
  readonly speculative: boolean;
  readonly type: 'ShuffleMapTask' | 'ResultTask';
  readonly executor: string;
  /** `Success`, `FetchFailed`, `ExceptionFailure`, `TaskKilled`, `ExecutorLostFailure` and so on. */
  readonly outcome: string;
  readonly error: string;
  readonly bytesWritten: number;
  readonly recordsWritten: number;
  readonly writeTimeNs: number;
  readonly bytesRead: number;
  readonly recordsRead: number;
  readonly blocksRead: number;
  readonly fetchWaitMs: number;
  readonly peakMemoryBytes: number;
  readonly spilledBytes: number;
}

interface Reply {
  readonly id: number;
  readonly value?: unknown;
  readonly error?: string;
}

/** A fall-back would let a test of Shoal pass without it. */
export function onShoal(cluster: { readonly address: string }): Config {
  return { ...preferShoal(cluster), 'spark.rss.fallback.policy': 'never' };
}

/** All that an application needs to shuffle through Shoal. */
export function preferShoal({ address }: { readonly address: string }): Config {
  return {
    'spark.shuffle.manager': 'io.shoal.spark.ShoalShuffleManager',
    'spark.rss.master.address': address,
  };
}

/** Executors as processes of their own. */
export function localCluster({ executors = 2, cores = 1, memoryMb = 1024 } = {}): Config {
  return {
    'spark.master': `local-cluster[${executors},${cores},${memoryMb}]`,
    'spark.executor.memory': `${memoryMb}m`,
  };
}

/** A JVM under `spark-submit` that runs applications one after another, and scenarios in them on request. */
export class SparkDriver {
  readonly process: SparkProcess;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #nextId = 0;

  private constructor(process: SparkProcess) {
    this.process = process;
    createInterface({ input: process.output }).on('line', (line) => {
      if (!line.startsWith(REPLY_MARK)) return;
      const reply = JSON.parse(line.slice(REPLY_MARK.length)) as Reply;
      this.#waiting.get(reply.id)?.(reply);
      this.#waiting.delete(reply.id);
    });
  }

  /** The JVM has no application until `open`. */
  static async start({
    version,
    areas,
    conf,
    jars = [],
    classPath,
    defaultJvmFlags,
  }: DriverOptions): Promise<SparkDriver> {
    const home = await sparkHome(version);
    const jar = await jobsJar(
      ['support', ...areas],
      [join(home, 'jars', '*'), ...jars],
      platformOf(version).java,
    );
    return new SparkDriver(
      new SparkProcess({
        home,
        javaHome: await javaHome(version),
        program: 'spark-submit',
        args: ['--class', 'io.shoal.it.support.Driver', jar],
        conf: {
          ...localCluster(),
          'spark.sql.shuffle.partitions': 8,
          ...(jars.length > 0 && { 'spark.jars': jars.join(',') }),
          ...conf,
        },
        classPath,
        defaultJvmFlags,
      }),
    );
  }

  /** Stops the current application, if any, and starts another. Without `onShoal` it has built-in shuffle. */
  async open(conf: Config = {}): Promise<void> {
    await this.#request('open', conf);
  }

  /** Stops the current application, and keeps the JVM. */
  async close(): Promise<void> {
    await this.#request('close', {});
  }

  /**
   * Calls `public static Object method(SparkSession, JsonNode)`, named as `area.Class.method`, on a thread of
   * its own. What it throws becomes a rejection with the stack trace.
   */
  run<Result = unknown>(scenario: string, args: object = {}): Promise<Result> {
    return this.#request(scenario, args) as Promise<Result>;
  }

  /** The task attempts that have ended since the last call. */
  takeTasks(): Promise<Task[]> {
    return this.run('support.TaskLog.take');
  }

  /** Lets `main` stop the application and return, as a job's would. */
  exit(): Promise<Exit> {
    this.process.input.end();
    return this.process.exited;
  }

  /** Kills the driver and its executors, and removes their files. */
  stop(): Promise<void> {
    return this.process.remove();
  }

  async #request(name: string, args: object): Promise<unknown> {
    const id = this.#nextId++;
    const replied = new Promise<Reply>((resolve) => this.#waiting.set(id, resolve));
    this.process.input.write(`${JSON.stringify({ id, name, args })}\n`);
    const reply = await Promise.race([replied, this.process.exited]);
    if (!('id' in reply)) {
      throw new Error(`the driver exited during ${name}; its log ends: ${this.process.log.slice(-4000)}`);
    }
    if (reply.error !== undefined) throw new Error(`${name} failed: ${reply.error}`);
    return reply.value;
  }
}
