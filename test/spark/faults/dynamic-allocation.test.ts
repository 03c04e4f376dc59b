import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { startCluster } from '../../support/cluster.ts';
import { isAlive, shoal } from '../../support/command.ts';
import { freePort } from '../../support/ports.ts';
import { temporaryFolder } from '../../support/temporary-folder.ts';
import { sparkHome } from '../support/distribution.ts';
import { removeAfterTest, startDriver, workersMetric } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import type { SparkDriver } from '../support/spark-driver.ts';
import { SparkProcess } from '../support/spark-process.ts';
import { PUSHED } from './daemons.ts';
import { Gate, PATIENCE_MS } from './gate.ts';
import { expectUndisturbed, Job, mapsRun } from './job.ts';
import { executorsBecome, SLOTS } from './session.ts';

/** The lines of `shoal spark-conf`, cut so that the driver's `spark-defaults.conf` gets them as printed. */
async function printedSettings(address: string): Promise<Record<string, string>> {
  const jar = process.env.SHOAL_SPARK_JAR ? ['--jar', process.env.SHOAL_SPARK_JAR] : [];
  const { code, stdout } = await shoal(temporaryFolder(), ['spark-conf', '--master', address, ...jar]);
  expect(code).toBe(0);
  return Object.fromEntries([...stdout.matchAll(/^(\S+) (.*)$/gm)].map(([, key, value]) => [key!, value!]));
}

const DYNAMIC = {
  'spark.dynamicAllocation.enabled': true,
  'spark.dynamicAllocation.minExecutors': 0,
  'spark.dynamicAllocation.executorIdleTimeout': '3s',
  'spark.executor.cores': 1,
};
/** Many a `spark-defaults.conf` has these, since they did no harm. */
const SPELLED_OUT = {
  'spark.shuffle.sort.io.plugin.class': 'io.shoal.spark.ShoalShuffleDataIO',
  'spark.dynamicAllocation.shuffleTracking.enabled': false,
};

async function executorsAt(gate: Gate): Promise<number[]> {
  const pids = await gate.reachedBy(SLOTS);
  gate.open();
  return pids;
}

// Before 3.5, Spark has no notion of shuffle storage that outlives executors.
describe.each(FULL ? [...VERSIONS, '3.3.4'] : VERSIONS)('Spark %s', (version) => {
  async function start(conf: Config): Promise<{ cluster: ProcessCluster; spark: SparkDriver }> {
    const cluster = await startCluster({ config: { 'rss.quota.application.shuffles': 1 } });
    const defaults = { ...(await printedSettings(cluster.address)), ...SPELLED_OUT };
    const spark = await startDriver({ version, areas: ['faults'], conf: defaults });
    await spark.open({ ...DYNAMIC, ...conf });
    return { cluster, spark };
  }

  test('releases the executors that wrote to Shoal, and keeps those that hold a fall-back', async () => {
    const { spark } = await start({});
    const [writing, reading] = [new Gate('MAP'), new Gate('REDUCE')];
    const job = new Job(spark, { gates: [writing, reading] });
    const [writers] = await Promise.all([executorsAt(writing), job.write()]);
    await executorsBecome(spark, 0);
    await expect.poll(() => writers.filter(isAlive), { timeout: PATIENCE_MS }).toEqual([]);
    const [readers] = await Promise.all([executorsAt(reading), job.check()]);
    expect(new Set([...writers, ...readers]).size).toBe(2 * SLOTS);
    await expectUndisturbed(spark);

    const spilling = new Gate('MAP');
    const overQuota = new Job(spark, { gates: [spilling] });
    const [holders] = await Promise.all([executorsAt(spilling), overQuota.write()]);
    await sleep(10_000);
    expect(holders.filter(isAlive)).toEqual(holders);
    await overQuota.check();
    await expectUndisturbed(spark);
    await overQuota.release();
    await executorsBecome(spark, 0);
  });

  test.runIf(FULL)('computes a fall-back again when its executor dies', async () => {
    const { spark } = await start({});
    await new Job(spark).write();
    const writing = new Gate('MAP');
    const job = new Job(spark, { gates: [writing] });
    const [holders] = await Promise.all([executorsAt(writing), job.write()]);
    await spark.takeTasks();
    process.kill(holders[0]!, 'SIGKILL');
    await job.check();
    expect(mapsRun(await spark.takeTasks())).not.toEqual([]);
  });

  test.runIf(FULL)('has an external shuffle service serve a fall-back', async () => {
    const service = { 'spark.shuffle.service.enabled': true, 'spark.shuffle.service.port': await freePort() };
    const args = ['org.apache.spark.deploy.ExternalShuffleService'];
    removeAfterTest(
      new SparkProcess({ home: await sparkHome(version), program: 'spark-class', args, conf: service }),
    );
    const { spark } = await start(service);
    const jobs = [new Job(spark), new Job(spark)];
    for (const job of jobs) await job.write();
    expect(await spark.run('support.Facts.counters')).toMatchObject({ fallbacks: 1 });
    await executorsBecome(spark, 0);
    await spark.takeTasks();
    for (const job of jobs) await job.check();
    expect(mapsRun(await spark.takeTasks())).toEqual([]);
    for (const job of jobs) await job.release();
    expect(spark.process.log).not.toContain('shoal.invalid');
  });

  test.runIf(FULL)('runs a job that chooses spark.shuffle.manager=sort', async () => {
    const { cluster, spark } = await start({ 'spark.shuffle.manager': 'sort' });
    const job = new Job(spark);
    await job.write();
    await sleep(10_000);
    await job.check();
    await expectUndisturbed(spark);
    expect(await workersMetric(cluster, PUSHED)).toBe(0);
  });
});
