import { beforeAll, describe, expect, it } from 'vitest';
import { type Comparison, type Group, SPILL_RECORDS, type Tier } from './comparisons/comparison.ts';
import { RDDS } from './comparisons/rdds.ts';
import { SQL } from './comparisons/sql.ts';
import { TPCDS, TPCH } from './comparisons/tpc-queries.ts';
import { shoal } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { FETCHED } from './faults/daemons.ts';
import { runSql, shufflePairs } from './support/scenarios.ts';
import { sharedRig, workersMetric } from './support/fixture.ts';
import { FULL, JOB_VERSIONS, NEWEST, platformOf, SMOKE } from './support/matrix.ts';
import { localCluster, onShoal, preferShoal } from './support/spark-driver.ts';
import { observe, throughShoal } from './support/traffic.ts';

const GROUPS: Group<unknown>[] = [RDDS, SQL, TPCH, TPCDS];

const CONF = {
  // Tables this small would all be broadcast, and never shuffled.
  'spark.sql.autoBroadcastJoinThreshold': -1,
  'spark.sql.shuffle.partitions': 4,
  'spark.shuffle.spill.numElementsForceSpillThreshold': SPILL_RECORDS,
};

function compare(
  version: string,
  tiers: readonly Tier[],
  executors: { executors: number; cores: number },
): void {
  const groups = GROUPS.map((group) => ({
    ...group,
    comparisons: group.comparisons.filter(({ tier }) => tiers.includes(tier)),
  })).filter(({ comparisons }) => comparisons.length > 0);

  describe(`Spark ${version} gives the results of built-in shuffle`, () => {
    const rig = sharedRig({ version, areas: ['rdd', 'sql'], conf: CONF });
    const builtIn = new Map<Comparison<unknown>, unknown>();

    beforeAll(async () => {
      // Local mode starts no executor, and warms up the driver for the second application.
      await rig.spark.open({ 'spark.master': 'local[2]' });
      for (const group of groups) {
        await group.prepare?.(rig.spark, tiers);
        for (const comparison of group.comparisons) builtIn.set(comparison, await comparison.run(rig.spark));
      }
      await rig.spark.open({ ...onShoal(rig.cluster), ...localCluster(executors) });
    });

    it('on the Spark, Scala and Java that it names', async () => {
      const [spark, scala, java] = await rig.spark.run<string[]>('support.Facts.versions');
      const ran = { spark, scala: scala!.slice(0, 4), java: Number(java!.replace(/^1\./, '')) };
      const named = platformOf(version);
      expect(ran).toEqual({ ...named, java: named.java ?? ran.java });
    });

    for (const group of groups) {
      describe(group.title, () => {
        beforeAll(() => group.prepare?.(rig.spark, tiers));
        for (const comparison of group.comparisons) {
          it(comparison.title, async () => {
            const watch = comparison.empty ? observe : throughShoal;
            comparison.check(await watch(rig, () => comparison.run(rig.spark)), builtIn.get(comparison));
          });
        }
      });
    }

    it('in local mode, from a stage that also reads cached data', async () => {
      await rig.spark.open({ ...onShoal(rig.cluster), 'spark.master': 'local[2]' });
      await runSql(rig.spark, 'CACHE TABLE cached AS SELECT id FROM range(0, 1, 1, 1)');
      const both =
        '(SELECT /*+ REPARTITION(id) */ id FROM range(4, 5, 1, 1)) UNION ALL SELECT id FROM cached';
      expect((await runSql(rig.spark, both)).rows).toEqual(['4', '0']);
    }, 120_000);

    it('from a shuffle that fell back halfway', async () => {
      const { spark, cluster } = rig;
      const plain = { maps: 6, recordsPerMap: 2000, keys: 4000, valueBytes: 500 };
      const jobs = [
        plain,
        { ...plain, combine: 'map', ordered: true },
        { ...plain, combine: 'reduce' },
      ] as const;
      await spark.open({ 'spark.master': 'local' });
      const wanted = [];
      for (const job of jobs) wanted.push(await shufflePairs(spark, job));
      // Both copies of one map fit, and those of all six do not.
      await shoal(temporaryFolder(), ['quota', '--master', cluster.address, '--user', '', '--bytes', '3m']);
      for (const [index, job] of jobs.entries()) {
        await spark.open({ ...preferShoal(cluster), 'spark.master': 'local' });
        const fetched = await workersMetric(cluster, FETCHED);
        expect(await shufflePairs(spark, job)).toEqual(wanted[index]);
        expect(await spark.run('support.Facts.counters')).toEqual({
          fallbacks: 1,
          'fallbacks.over_limit': 1,
        });
        expect(await workersMetric(cluster, FETCHED)).toBeGreaterThan(fetched + 500_000);
      }
    });
  });
}

for (const version of JOB_VERSIONS) {
  if (FULL) compare(version, ['smoke', 'ci', 'full'], { executors: 2, cores: 1 });
  // Each executor compiles every query anew, so CI has only one.
  else
    compare(version, SMOKE || version !== NEWEST ? ['smoke'] : ['smoke', 'ci'], { executors: 1, cores: 2 });
}
