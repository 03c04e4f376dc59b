// Every query of TPC-DS gives the rows of built-in shuffle, while a worker and an executor die.
import { beforeAll, describe, expect, it } from 'vitest';
import { waitFor } from '../support/cluster-state.ts';
import { isAlive } from '../support/command.ts';
import { PUSHED, watchTraffic } from './faults/daemons.ts';
import { sharedRig, workersMetric } from './support/fixture.ts';
import { FULL, NEWEST } from './support/matrix.ts';
import { localCluster, onShoal } from './support/spark-driver.ts';
import { ALL_TPCDS_QUERIES, queryText, useTables } from './support/tpc.ts';

const SCALE = 0.1;
const CONF = {
  'spark.driver.memory': '3g',
  // At this scale one query divides by zero.
  'spark.sql.ansi.enabled': false,
  // Tables this small would all be broadcast, and no partition of theirs would count as skewed.
  'spark.sql.autoBroadcastJoinThreshold': -1,
  'spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes': '64k',
  'spark.sql.adaptive.skewJoin.skewedPartitionFactor': 1,
  'spark.sql.adaptive.advisoryPartitionSizeInBytes': '64k',
  'spark.sql.adaptive.forceOptimizeSkewedJoin': true,
  'spark.sql.shuffle.partitions': 4,
};

interface Digest {
  readonly rows: number;
  readonly digest: string;
  readonly operators: string[];
}

describe.runIf(FULL)(`TPC-DS on Spark ${NEWEST}`, () => {
  const rig = sharedRig(
    { version: NEWEST, areas: ['sql'], conf: CONF },
    { workers: 3, config: { 'rss.worker.timeout': '20s' } },
  );
  const builtIn = new Map<string, Digest>();
  const skewed: string[] = [];

  /** Among rows that tie, a limit may keep any, so all rows are compared. */
  async function run(query: string): Promise<Digest> {
    const sql = (await queryText('tpcds', query)).replace(/\blimit\s+100\s*$/i, '');
    return rig.spark.run('sql.Queries.digest', { sql });
  }

  async function killWorker(): Promise<void> {
    const busiest = await watchTraffic(rig.cluster, PUSHED);
    await (await busiest()).kill();
  }

  async function killExecutor(): Promise<void> {
    const busiest = await watchTraffic(rig.cluster, PUSHED);
    await busiest();
    const [pid] = rig.spark.process.executorPids();
    process.kill(pid!, 'SIGKILL');
    await waitFor('the executor to end', () => isAlive(pid!) && 'it lives');
  }

  const FAULTS: Record<string, () => Promise<void>> = { q4: killWorker, q67: killExecutor };

  beforeAll(async () => {
    await rig.spark.open({ 'spark.master': 'local[2]' });
    await useTables(rig.spark, 'tpcds', SCALE, ALL_TPCDS_QUERIES);
    for (const query of ALL_TPCDS_QUERIES) builtIn.set(query, await run(query));
    await rig.spark.open({ ...onShoal(rig.cluster), ...localCluster({ memoryMb: 2048 }) });
    await useTables(rig.spark, 'tpcds', SCALE, ALL_TPCDS_QUERIES);
  }, 3600_000);

  it.each(ALL_TPCDS_QUERIES)('%s', async (query) => {
    const pushed = await workersMetric(rig.cluster, PUSHED);
    const [{ rows, digest, operators }] = await Promise.all([run(query), FAULTS[query]?.()]);
    expect(builtIn.get(query)).toMatchObject({ rows, digest });
    if (rows > 0 && !FAULTS[query]) expect(await workersMetric(rig.cluster, PUSHED)).toBeGreaterThan(pushed);
    if (operators.some((operator) => operator.includes('skew=true'))) skewed.push(query);
  });

  it('compared rows for most queries, and split skewed joins', () => {
    const empty = ALL_TPCDS_QUERIES.filter((query) => builtIn.get(query)!.rows === 0);
    console.log(`Empty at this scale: ${empty.join(' ')}\nWith a skewed join: ${skewed.join(' ')}`);
    expect(empty.length).toBeLessThan(ALL_TPCDS_QUERIES.length / 4);
    expect(skewed.length).toBeGreaterThan(10);
  });
});
