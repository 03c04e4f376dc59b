import { describe, expect, it } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { startDriver, workersMetric } from './support/fixture.ts';
import { libraries } from './support/libraries.ts';
import { FULL, OLDEST, VERSIONS } from './support/matrix.ts';
import { onShoal } from './support/spark-driver.ts';

const TIMEOUT_MS = 30 * 60_000;

const EXCLUDED: Record<string, string> = {
  '[SPARK-4085] rerun map stage if reduce stage cannot find its local shuffle file':
    "It deletes a map's file from the executor's disk, where there is none.",
  'SPARK-36206: shuffle checksum detect disk corruption':
    "It corrupts a map's file on the executor's disk, and expects the block manager's diagnosis.",
  'cannot find its local shuffle file if no execution of the stage and rerun shuffle':
    "It expects a map's file on the executor's disk.",
  'shuffle with different compression settings (SPARK-3426)':
    "It expects files on the executor's disk after a shuffle. settings.test.ts tries spark.shuffle.compress.",
};

/** These must pass too, but write no record: one expects its maps to fail, and one only looks for a warning. */
const WITHOUT_DATA = [
  'sort with Java non serializable class - Java',
  'SPARK-39771: warn when shuffle block number is too large',
];

/** The tests jar of 3.5.10 could not be had, and that of the release before it runs on 3.5.10. */
function testsJarOf(version: string): Record<string, string> {
  return { spark: version === OLDEST ? '3.5.9' : version, scala: version.startsWith('3.') ? '2.12' : '2.13' };
}

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  it('passes its own ShuffleSuite', { timeout: TIMEOUT_MS }, async () => {
    const cluster = await startCluster();
    const jars = await libraries('shuffle-suite', testsJarOf(version));
    const spark = await startDriver({ version, areas: ['suite'], jars, conf: onShoal(cluster) });
    const cases = await spark.run<string[]>('suite.ShoalShuffleSuite.cases');
    expect(cases).toEqual(expect.arrayContaining(Object.keys(EXCLUDED)));

    const pushed = (): Promise<number> => workersMetric(cluster, 'shoal_worker_pushed_bytes_total');
    for (const name of cases.filter((one) => !(one in EXCLUDED))) {
      const before = await pushed();
      expect.soft(await spark.run('suite.ShoalShuffleSuite.runCase', { name }), name).toBe('passed');
      if (!WITHOUT_DATA.includes(name)) expect.soft(await pushed(), name).toBeGreaterThan(before);
    }
  });
});
