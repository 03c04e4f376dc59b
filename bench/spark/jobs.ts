import { runSql } from '../../test/spark/support/scenarios.ts';
import type { SparkDriver } from '../../test/spark/support/spark-driver.ts';
import { queryText, TPCH_QUERIES, useTables } from '../../test/spark/support/tpc.ts';

export interface Job {
  readonly name: string;
  /** Runs once in each application, and is not timed. */
  prepare?(spark: SparkDriver, scale: number): Promise<void>;
  /** Its result must be the same on every kind of shuffle. */
  run(spark: SparkDriver, scale: number): Promise<unknown>;
}

const SORT_ROWS = 4_000_000;
const SMALL_BLOCKS_ROWS = 2_000_000;
const JOIN_ROWS = 6_000_000;
const TPCH_SCALE = 0.05;

const NO_BROADCAST = { 'spark.sql.autoBroadcastJoinThreshold': -1 };

function scaled(count: number, scale: number): number {
  return Math.ceil(count * scale);
}

function teraSort(partitions: number): Job {
  return {
    name: `sort-${partitions}`,
    run: (spark, scale) =>
      spark.run('bench.TeraSort.run', { maps: 8, partitions, rows: scaled(SORT_ROWS, scale) }),
  };
}

/** Adaptive execution does not coalesce partitions whose number the query gives. */
const smallBlocks: Job = {
  name: 'small-blocks',
  async run(spark, scale) {
    const rows = `SELECT /*+ REPARTITION(2000, id) */ id, xxhash64(id) AS value
                  FROM range(0, ${scaled(SMALL_BLOCKS_ROWS, scale)}, 1, 500)`;
    return (await runSql(spark, `SELECT count(*), bit_xor(xxhash64(id, value)) FROM (${rows})`)).rows;
  },
};

/** Half of the facts have one key. Spark's thresholds shrink with the data, so that it still splits that partition. */
const skewedJoin: Job = {
  name: 'skewed-join',
  async run(spark, scale) {
    const facts = scaled(JOIN_ROWS, scale);
    const keys = Math.ceil(facts / 10);
    const { rows, operators } = await runSql(
      spark,
      `WITH facts AS (SELECT if(id % 2 = 0, 0, pmod(hash(id), ${keys})) AS key, xxhash64(id) AS a, xxhash64(id, 1) AS b
                      FROM range(0, ${facts}, 1, 16)),
            names AS (SELECT id AS key, hex(xxhash64(id)) AS name FROM range(0, ${keys}, 1, 4))
       SELECT count(*), bit_xor(xxhash64(a, b, name)) FROM facts JOIN names USING (key)`,
      {
        ...NO_BROADCAST,
        'spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes': 2 * facts,
        'spark.sql.adaptive.advisoryPartitionSizeInBytes': 2 * facts,
      },
    );
    if (!operators.some((operator) => operator.includes('skew=true'))) throw new Error('Spark saw no skew');
    return rows;
  },
};

/** TPC-H runs without broadcasts, as at a scale where the tables are too large for them. */
const tpch: Job = {
  name: 'tpch',
  prepare: (spark, scale) =>
    useTables(spark, 'tpch', Number((TPCH_SCALE * scale).toPrecision(3)), TPCH_QUERIES),
  async run(spark) {
    const answers = [];
    for (const query of TPCH_QUERIES) {
      answers.push((await runSql(spark, await queryText('tpch', query), NO_BROADCAST)).rows);
    }
    return answers;
  },
};

export const JOBS: readonly Job[] = [teraSort(200), teraSort(2000), smallBlocks, skewedJoin, tpch];
