import { afterAll, beforeAll, beforeEach, onTestFinished } from 'vitest';
import { type ClusterOptions, ProcessCluster } from '#daemon/local/process-cluster';
import { readMetric } from '#bench/rig/read-metric';
import { type DriverOptions, SparkDriver } from './spark-driver.ts';
import type { SparkProcess } from './spark-process.ts';

export interface Rig {
  readonly cluster: ProcessCluster;
  readonly spark: SparkDriver;
}

/** Daemons and a driver for all the tests of a `describe`. The fields are set once its hooks begin. */
export function sharedRig(
  driver: DriverOptions | (() => Promise<DriverOptions>),
  options?: ClusterOptions,
): Rig {
  const rig: { cluster?: ProcessCluster; spark?: SparkDriver } = {};
  beforeAll(async () => {
    rig.spark = await SparkDriver.start(typeof driver === 'function' ? await driver() : driver);
    rig.cluster = await ProcessCluster.start(options);
  });
  beforeEach(({ onTestFailed }) => onTestFailed(() => rig.spark && printLogs(rig.spark.process)));
  afterAll(() => Promise.all([rig.spark?.stop(), rig.cluster?.stop()]));
  return rig as Rig;
}

/** A driver for one test. */
export async function startDriver(options: DriverOptions): Promise<SparkDriver> {
  const spark = await SparkDriver.start(options);
  removeAfterTest(spark.process);
  return spark;
}

export function removeAfterTest(process: SparkProcess): void {
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') printLogs(process);
    await process.remove();
  });
}

/** A metric's sum over the running workers. */
export async function workersMetric({ workers }: ProcessCluster, name: string): Promise<number> {
  const values = await Promise.all(workers.filter((one) => one.running).map((one) => readMetric(one, name)));
  return values.reduce((sum, value) => sum + value, 0);
}

export function printLogs(process: SparkProcess): void {
  console.error(`Driver:\n${process.log.slice(-6000)}`);
  for (const log of process.executorLogs().slice(-3)) console.error(`Executor:\n${log.slice(-3000)}`);
}
