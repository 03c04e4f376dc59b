import { expect } from 'vitest';
import { type Answer, runSql } from '../support/scenarios.ts';
import { type Benchmark, queryText, TPCH_QUERIES, useTables } from '../support/tpc.ts';
import type { Comparison, Group, Tier } from './comparison.ts';

function query(benchmark: Benchmark, name: string, title: string, tier: Tier): Comparison<Answer> {
  return {
    title,
    tier,
    run: async (spark) => runSql(spark, await queryText(benchmark, name)),
    check({ result }, builtIn) {
      expect(builtIn.rows.filter((row) => row !== 'null')).not.toEqual([]);
      expect(result.rows).toEqual(builtIn.rows);
    },
  };
}

export const TPCH: Group<Answer> = {
  title: 'TPC-H',
  prepare: (spark) => useTables(spark, 'tpch', 0.02, TPCH_QUERIES),
  comparisons: TPCH_QUERIES.map((name) => query('tpch', name, name, 'ci')),
};

/** Each has rows at this scale, and an order without ties. */
const TPCDS_QUERIES: [name: string, features: string, tier: Tier][] = [
  ['q1', 'a correlated subquery', 'full'],
  ['q2', 'a union joined with itself', 'full'],
  ['q3', 'a star join', 'ci'],
  ['q11', 'six joins of one union', 'full'],
  ['q28', 'distinct counts', 'full'],
  ['q47', 'windows and self-joins', 'full'],
  ['q51', 'running totals over a full outer join', 'ci'],
  ['q65', 'an aggregate of an aggregate', 'full'],
  ['q67', 'a rollup of eight columns, ranked', 'full'],
  ['q76', 'null keys', 'full'],
  ['q86', 'a rollup with a window', 'ci'],
  ['q87', 'set differences', 'full'],
  ['q97', 'a full outer join of aggregates', 'full'],
  ['q98', 'a total order', 'ci'],
];

export const TPCDS: Group<Answer> = {
  title: 'TPC-DS',
  prepare(spark, tiers) {
    const names = TPCDS_QUERIES.filter(([, , tier]) => tiers.includes(tier)).map(([name]) => name);
    return useTables(spark, 'tpcds', 0.01, names);
  },
  comparisons: TPCDS_QUERIES.map(([name, features, tier]) =>
    query('tpcds', name, `${name}: ${features}`, tier),
  ),
};
