import { mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { jobsJar } from '../../spark/support/jobs-jar.ts';
import { libraries } from '../../spark/support/libraries.ts';
import { queryText } from '../../spark/support/tpc.ts';
import { cached, digest, runTool } from '../../support/cache.ts';
import type { Driver } from './driver.ts';
import type { Rest } from './rest.ts';

const SCALE = '0.02';
const TABLES = 'customer lineitem nation orders part partsupp region supplier'.split(' ');

/** Gives the folder of the tables. It downloads the generator and the queries when first called. */
export async function prepareTpch(): Promise<string> {
  await queryText('tpch', 'q1');
  const jars = await libraries('tpc');
  const generator = await jobsJar(['generator'], jars);
  const main = ['-cp', [generator, ...jars].join(':'), 'io.shoal.it.generator.Generate'];
  return cached(`tpch-text-${SCALE}-${digest(generator)}`, (folder) =>
    runTool('java', [...main, 'tpch', SCALE, folder, ...TABLES]),
  );
}

export interface Query {
  readonly id: string;
  /** Waits for the job to finish, and gives its rows as sorted lines. */
  rows(): Promise<string[]>;
}

export async function startQuery(driver: Driver, cluster: Rest, name: string, config = {}): Promise<Query> {
  const tables = await prepareTpch();
  const output = mkdtempSync(join(driver.folder, `${name}-`));
  const csv = (path: string): string =>
    `WITH ('connector' = 'filesystem', 'path' = '${path}', 'format' = 'csv', 'csv.field-delimiter' = '|')`;
  // Flink reserves the word "value".
  const query = (await queryText('tpch', name)).replace(/\bvalue\b/g, '`value`');
  const statements = [
    ...TABLES.map(
      (table) =>
        `CREATE TABLE ${table} (${readFileSync(join(tables, `${table}.ddl`), 'utf8')}) ${csv(join(tables, `${table}.csv`))}`,
    ),
    `CREATE TABLE answer ${csv(output)} AS ${query}`,
  ];
  const id = await driver.submit(cluster, 'sql', statements, config);
  return {
    id,
    async rows() {
      await cluster.finished(id);
      const parts = readdirSync(output).filter((file) => file.startsWith('part-'));
      return parts
        .flatMap((file) => readFileSync(join(output, file), 'utf8').split('\n').filter(Boolean))
        .sort();
    },
  };
}
