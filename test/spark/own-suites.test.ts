// Spark's own test suites, from its `tests` jars, with the plugin as their shuffle manager.
import { describe, expect, it } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { FETCHED } from './faults/daemons.ts';
import { startDriver, workersMetric } from './support/fixture.ts';
import { libraries } from './support/libraries.ts';
import { FULL, NEWEST, OLDEST, platformOf } from './support/matrix.ts';
import { onShoal } from './support/spark-driver.ts';

const TIMEOUT_MS = 30 * 60_000;
const CORE = ['io.shoal.it.suite.ShoalShuffleSuite', 'org.apache.spark.scheduler.AdaptiveSchedulingSuite'];
const SQL = ['ExchangeSuite', 'adaptive.AdaptiveQueryExecSuite'].map(
  (name) => `org.apache.spark.sql.execution.${name}`,
);

/** Where a release's tests jars could not be had, it has those of the release before, or lacks the SQL suites. */
const RUNS = [
  { version: NEWEST, jars: '4.3.0', profile: 'core-suites', suites: CORE },
  { version: '3.5.10', jars: '3.5.9', profile: 'core-suites,sql-suites', suites: [...CORE, ...SQL] },
  { version: OLDEST, jars: '3.2.4', profile: 'core-suites', suites: CORE },
];

const BLOCK_SIZES = "Its thresholds fit the exact sizes of Spark's own compressed blocks.";

/** The cases that may fail, and why. */
const EXCLUDED: Record<string, string> = {
  '[SPARK-4085] rerun map stage if reduce stage cannot find its local shuffle file':
    "It deletes a map's file from the executor's disk, where there is none.",
  'SPARK-36206: shuffle checksum detect disk corruption':
    "It corrupts a map's file on the executor's disk, and expects the block manager's diagnosis.",
  'cannot find its local shuffle file if no execution of the stage and rerun shuffle':
    "It expects a map's file on the executor's disk.",
  'shuffle with different compression settings (SPARK-3426)':
    "It expects files on the executor's disk after a shuffle. settings.test.ts tries spark.shuffle.compress.",
  'SPARK-23207: Make repartition() generate consistent output':
    "It compares the order of different maps' rows, which Spark keeps only among local blocks.",
  'SPARK-34091: Batch shuffle fetch in AQE partition coalescing': 'It counts local blocks.',
  'metrics of the shuffle read': BLOCK_SIZES,
  'SPARK-35264: Support AQE side shuffled hash join formula': BLOCK_SIZES,
  'SPARK-35725: Support optimize skewed partitions in RebalancePartitions': BLOCK_SIZES,
  'SPARK-37357: Add small partition factor for rebalance partitions': BLOCK_SIZES,
  'SPARK-48037: Fix SortShuffleWriter lacks shuffle write related metrics resulting in potentially inaccurate data':
    'It has 16,777,217 partitions, which only a fall-back can take.',
  'Logging plan changes for AQE': 'It needs the log at INFO.',
};

describe.runIf(FULL).each(RUNS)('Spark $version', ({ version, jars: spark, profile, suites }) => {
  it.each(suites)('passes %s', { timeout: TIMEOUT_MS }, async (suite) => {
    const cluster = await startCluster();
    const jars = await libraries(profile, { spark, scala: platformOf(version).scala });
    // The SQL suites expect their own default.
    const conf = { ...onShoal(cluster), 'spark.sql.shuffle.partitions': 5 };
    const driver = await startDriver({ version, areas: ['suite'], jars, conf });
    const outcomes = Object.entries(await driver.run<Record<string, string>>('suite.Suites.run', { suite }));
    const failed = outcomes.filter(([, outcome]) => outcome !== 'passed');
    console.log(
      `${suite} on ${version}: ${outcomes.length - failed.length} of ${outcomes.length} cases pass`,
    );
    expect(failed.filter(([name]) => !(name in EXCLUDED)).join('\n')).toBe('');
    expect(await workersMetric(cluster, FETCHED)).toBeGreaterThan(0);
  });
});
