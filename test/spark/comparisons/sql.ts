import { expect } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import { type Answer, runSql } from '../support/scenarios.ts';
import { total } from '../support/traffic.ts';
import type { Comparison, Group } from './comparison.ts';

/** Half of the facts have key 0. */
export const JOIN = `
  WITH facts AS (SELECT if(id % 2 = 0, 0, id % 1000) AS key, xxhash64(id) AS value FROM range(0, 60000, 1, 6)),
       names AS (SELECT id AS key, md5(string(id)) AS name FROM range(0, 1000, 1, 2))
  SELECT count(*), bit_xor(xxhash64(value, name)) FROM facts JOIN names USING (key)`;

export const SPLIT_SKEW = {
  'spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes': '50k',
  'spark.sql.adaptive.skewJoin.skewedPartitionFactor': 2,
  'spark.sql.adaptive.advisoryPartitionSizeInBytes': '50k',
  'spark.sql.shuffle.partitions': 7,
};

function adaptive(title: string, sql: string, conf: Config, operator: RegExp): Comparison<Answer> {
  return {
    title,
    tier: 'smoke',
    run: (spark) => runSql(spark, sql, conf),
    check({ result }, builtIn) {
      expect(result.operators).toContainEqual(expect.stringMatching(operator));
      expect(result.rows).toEqual(builtIn.rows);
    },
  };
}

export const SQL: Group<Answer> = {
  title: 'SQL',
  comparisons: [
    adaptive(
      'reads coalesced partitions',
      'SELECT id % 500 AS key, sum(id) FROM range(0, 20000, 1, 4) GROUP BY key ORDER BY key',
      { 'spark.sql.shuffle.partitions': 300 },
      /^AQEShuffleRead coalesced/,
    ),
    adaptive('splits a skewed partition by map', JOIN, SPLIT_SKEW, /^AQEShuffleRead .*skewed/),
    adaptive(
      'serves the local reader when a join turns into a broadcast',
      JOIN,
      { 'spark.sql.adaptive.autoBroadcastJoinThreshold': '100k' },
      /^AQEShuffleRead local/,
    ),
    {
      title: "reports an exchange's data size, bytes and records",
      tier: 'smoke',
      run: (spark) =>
        runSql(
          spark,
          `SELECT sum(length(text)), sum(id)
           FROM (SELECT /*+ REPARTITION(3) */ id, repeat('x', int(id % 50)) AS text FROM range(0, 10000, 1, 2))`,
        ),
      check({ result, tasks }, builtIn) {
        const figures = ({ exchanges }: Answer): number[][] =>
          exchanges.map(({ dataSize, recordsWritten, recordsRead }) => [
            dataSize,
            recordsWritten,
            recordsRead,
          ]);
        expect(result.rows).toEqual(builtIn.rows);
        expect(result.exchanges.map(({ recordsWritten }) => recordsWritten)).toEqual([3, 10_000]);
        expect(figures(result)).toEqual(figures(builtIn));
        const bytes = result.exchanges.reduce((sum, { bytesWritten }) => sum + bytesWritten, 0);
        expect(bytes).toBe(total(tasks, 'bytesWritten'));
      },
    },
    {
      title: 'shuffles rows that have no columns',
      tier: 'ci',
      run: (spark) =>
        runSql(spark, 'SELECT count(*) FROM (SELECT /*+ REPARTITION(3) */ * FROM range(0, 999, 1, 2))'),
      check: ({ result }) => expect(result.rows).toEqual(['999']),
    },
    {
      title: 'shuffles no rows',
      tier: 'ci',
      empty: true,
      run: (spark) =>
        runSql(
          spark,
          'SELECT id % 7 AS key, count(*) FROM range(0, 100, 1, 2) WHERE hash(id) = 1 GROUP BY key',
          {
            // It would skip the readers.
            'spark.sql.adaptive.enabled': false,
          },
        ),
      check({ result }) {
        expect(result.rows).toEqual([]);
        expect(result.exchanges).toMatchObject([{ recordsWritten: 0, recordsRead: 0 }]);
      },
    },
  ],
};
