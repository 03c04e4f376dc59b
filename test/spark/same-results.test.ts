import { beforeAll, describe, it } from 'vitest';
import { type Comparison, type Group, SPILL_RECORDS, type Tier } from './comparisons/comparison.ts';
import { RDDS } from './comparisons/rdds.ts';
import { SQL } from './comparisons/sql.ts';
import { TPCDS, TPCH } from './comparisons/tpc-queries.ts';
import { sharedRig } from './support/fixture.ts';
import { FULL, OLDEST, SMOKE, VERSIONS } from './support/matrix.ts';
import { localCluster, onShoal } from './support/spark-driver.ts';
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
  });
}

if (FULL) {
  for (const version of VERSIONS) compare(version, ['smoke', 'ci', 'full'], { executors: 2, cores: 1 });
} else {
  // Each executor compiles every query anew, so CI has only one.
  const tiers: Tier[] = SMOKE ? ['smoke'] : ['smoke', 'ci'];
  for (const version of VERSIONS) compare(version, tiers, { executors: 1, cores: 2 });
  if (!SMOKE && !VERSIONS.includes(OLDEST)) compare(OLDEST, ['smoke'], { executors: 1, cores: 2 });
}
