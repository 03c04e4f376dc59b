import { readFileSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { cached, digest, runTool } from '../../support/cache.ts';
import { jobsJar } from './jobs-jar.ts';
import { libraries } from './libraries.ts';
import type { SparkDriver } from './spark-driver.ts';

export type Benchmark = 'tpch' | 'tpcds';

export const TPCH_QUERIES = Array.from({ length: 22 }, (_, index) => `q${index + 1}`);

const IN_TWO_PARTS = [14, 23, 24, 39];
export const ALL_TPCDS_QUERIES = Array.from({ length: 99 }, (_, index) => index + 1).flatMap((number) =>
  IN_TWO_PARTS.includes(number) ? [`q${number}a`, `q${number}b`] : [`q${number}`],
);

const TABLES: Record<Benchmark, string[]> = {
  tpch: 'customer lineitem nation orders part partsupp region supplier'.split(' '),
  tpcds:
    `call_center catalog_page catalog_returns catalog_sales customer customer_address customer_demographics
    date_dim household_demographics income_band inventory item promotion reason ship_mode store store_returns
    store_sales time_dim warehouse web_page web_returns web_sales web_site`.split(/\s+/),
};

/** Makes views of the tables that these queries name. The driver needs the `sql` area. */
export async function useTables(
  spark: SparkDriver,
  benchmark: Benchmark,
  scale: number,
  queries: readonly string[],
): Promise<void> {
  const words = new Set<string>();
  for (const query of queries) {
    for (const word of (await queryText(benchmark, query)).split(/\W+/)) words.add(word);
  }
  const tables = TABLES[benchmark].filter((table) => words.has(table));
  const jars = await libraries('tpc');
  const generator = await jobsJar(['generator'], jars);
  const folder = await cached(`${benchmark}-${scale}-${digest(generator, ...tables)}`, async (draft) => {
    const text = join(draft, 'text');
    await mkdir(text);
    const main = [
      '-XX:+UseSerialGC',
      '-cp',
      [generator, ...jars].join(':'),
      'io.shoal.it.generator.Generate',
    ];
    await runTool('java', [...main, benchmark, String(scale), text, ...tables]);
    await spark.run('sql.Tables.convert', { from: text, to: draft, tables });
    await rm(text, { recursive: true });
  });
  await spark.run('sql.Tables.register', { folder, tables });
}

/** A query as Spark's own tests have it. */
export async function queryText(benchmark: Benchmark, query: string): Promise<string> {
  const jar = (await libraries('tpc')).find((path) => basename(path).startsWith('spark-sql'))!;
  const folder = await cached(`queries-${basename(jar, '.jar')}`, (draft) =>
    runTool('jar', ['-xf', jar, 'tpch/', 'tpcds/'], draft),
  );
  // The generator has this column's later name.
  return readFileSync(join(folder, benchmark, `${query}.sql`), 'utf8').replace(
    /\bc_last_review_date\b/g,
    '$&_sk',
  );
}
