import { join } from 'node:path';
import { sum } from '#common/collections';
import type { Config } from '#daemon/local/daemon-process';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { onShoal } from '../../test/spark/support/spark-driver.ts';
import { runTool } from '../../test/support/cache.ts';
import { emptied, workerStatus } from '../../test/support/cluster-state.ts';
import { buildReleased } from '../../test/support/released.ts';

export const WORKERS = 2;

/** The daemons of a shuffle service, which are known by their process ids. */
export interface Service {
  readonly master: number;
  readonly workers: readonly number[];
  /** Spark needs these settings in order to use it. */
  readonly conf: Config;
  storedBytes(): Promise<number>;
  /** Waits until the shuffles that Spark has released are gone. */
  emptied(): Promise<void>;
  stop(): Promise<void>;
}

export function pluginConf(jar: string): Config {
  return { 'spark.driver.extraClassPath': jar, 'spark.executor.extraClassPath': jar };
}

export async function startShoal(conf: Config, executable?: string): Promise<Service> {
  const cluster = await ProcessCluster.start({ workers: WORKERS, executable });
  return {
    master: cluster.master.pid,
    workers: cluster.workers.map(({ pid }) => pid),
    conf: { ...onShoal(cluster), 'spark.rss.remove.shuffle.delay': 0, ...conf },
    async storedBytes() {
      const stores = (await Promise.all(cluster.workers.map(workerStatus))).flatMap((one) => one.stores);
      return sum(stores, ({ storedBytes, poolUsedBytes }) => storedBytes + poolUsedBytes);
    },
    emptied: () => emptied(cluster),
    stop: () => cluster.stop(),
  };
}

/** Starts the released commit's daemons, for its own plugin. */
export async function startReleased(conf: Config): Promise<Service> {
  const { home, executable } = await buildReleased();
  await runTool('npm', ['run', 'build:spark'], home);
  return startShoal({ ...conf, ...pluginConf(join(home, 'spark/target/shoal-spark.jar')) }, executable);
}
