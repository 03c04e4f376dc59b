import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { sparkHome } from './support/distribution.ts';
import { removeAfterTest, workersMetric } from './support/fixture.ts';
import { FULL, VERSIONS } from './support/matrix.ts';
import { localCluster, onShoal } from './support/spark-driver.ts';
import { SparkProcess } from './support/spark-process.ts';

const path = (name: string): string => fileURLToPath(new URL(`programs/${name}`, import.meta.url));

const PROGRAMS = [
  { language: 'Python', program: 'spark-submit', args: [path('count.py')], input: '' },
  { language: 'Scala', program: 'spark-shell', args: [], input: readFileSync(path('count.scala'), 'utf8') },
] as const;

/** The numbers below 9,000, added up by their remainder of 3. */
const SUMS = '0=13495500 1=13498500 2=13501500';

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  it.each(PROGRAMS)('shuffles RDDs and rows from $language', async ({ program, args, input }) => {
    const cluster = await startCluster();
    const conf = {
      ...onShoal(cluster),
      ...localCluster({ executors: 1, cores: 2 }),
      'spark.sql.shuffle.partitions': 4,
    };
    const spark = new SparkProcess({ home: await sparkHome(version), program, args, conf });
    removeAfterTest(spark);
    spark.input.end(input);

    expect(await spark.exited).toEqual({ code: 0, signal: null });
    expect(spark.log).toContain(`rdd: ${SUMS}`);
    expect(spark.log).toContain(`sql: ${SUMS}`);
    expect(await workersMetric(cluster, 'shoal_worker_pushed_bytes_total')).toBeGreaterThan(0);
    expect(await workersMetric(cluster, 'shoal_worker_fetched_bytes_total')).toBeGreaterThan(0);
  });
});
