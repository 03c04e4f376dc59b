import { describe, expect, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { isAlive, shoal } from '../../support/command.ts';
import { temporaryFolder } from '../../support/temporary-folder.ts';
import { startDriver } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import { Gate, PATIENCE_MS } from './gate.ts';
import { expectUndisturbed, Job } from './job.ts';
import { executorsBecome, SLOTS } from './session.ts';

/** The lines of `shoal spark-conf`, cut so that the driver's `spark-defaults.conf` gets them as printed. */
async function printedSettings(address: string): Promise<Record<string, string>> {
  const jar = process.env.SHOAL_SPARK_JAR ? ['--jar', process.env.SHOAL_SPARK_JAR] : [];
  const { code, stdout } = await shoal(temporaryFolder(), ['spark-conf', '--master', address, ...jar]);
  expect(code).toBe(0);
  return Object.fromEntries([...stdout.matchAll(/^(\S+) (.*)$/gm)].map(([, key, value]) => [key!, value!]));
}

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  test('dynamic allocation releases the executors that wrote, and new ones read with no rerun', async () => {
    const cluster = await startCluster();
    const spark = await startDriver({
      version,
      areas: ['faults'],
      conf: await printedSettings(cluster.address),
    });
    await spark.open({
      'spark.dynamicAllocation.enabled': true,
      'spark.dynamicAllocation.minExecutors': 0,
      'spark.dynamicAllocation.executorIdleTimeout': '3s',
      'spark.executor.cores': 1,
    });
    const [writing, reading] = [new Gate('MAP'), new Gate('REDUCE')];
    const job = new Job(spark, { gates: [writing, reading] });
    const executorsAt = async (gate: Gate): Promise<number[]> => {
      const pids = await gate.reachedBy(SLOTS);
      gate.open();
      return pids;
    };

    const [writers] = await Promise.all([executorsAt(writing), job.write()]);
    await executorsBecome(spark, 0);
    await expect.poll(() => writers.filter(isAlive), { timeout: PATIENCE_MS }).toEqual([]);

    const [readers] = await Promise.all([executorsAt(reading), job.check()]);
    expect(new Set([...writers, ...readers]).size).toBe(2 * SLOTS);
    await expectUndisturbed(spark);
  });
});
