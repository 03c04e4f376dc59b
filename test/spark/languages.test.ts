import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { shoal } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { sparkHome } from './support/distribution.ts';
import { removeAfterTest, workersMetric } from './support/fixture.ts';
import { FULL, VERSIONS } from './support/matrix.ts';
import { localCluster, onShoal } from './support/spark-driver.ts';
import { PLUGIN_JAR, SparkProcess } from './support/spark-process.ts';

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

  it("runs a job on the spark-defaults.conf that `shoal migrate` makes of Celeborn's", async () => {
    const [cluster, folder] = [await startCluster(), temporaryFolder()];
    const old = [
      'spark.master local[2]',
      'spark.ui.enabled false',
      'spark.shuffle.manager org.apache.spark.shuffle.celeborn.SparkShuffleManager',
      'spark.shuffle.sort.io.plugin.class org.apache.spark.shuffle.celeborn.CelebornShuffleDataIO',
      'spark.driver.extraClassPath /opt/celeborn-client-spark-4-shaded_2.13-0.7.0.jar',
      `spark.celeborn.master.endpoints ${cluster.address}`,
      'spark.celeborn.client.shuffle.compression.codec ZSTD',
    ];
    writeFileSync(join(folder, 'spark-defaults.conf'), old.join('\n'));
    expect((await shoal(folder, ['migrate', '--from', '.', '--to', 'new', '--jar', PLUGIN_JAR])).code).toBe(
      0,
    );
    const args = ['--properties-file', join(folder, 'new', 'spark-defaults.conf'), path('count.py')];
    const home = await sparkHome(version);
    const spark = new SparkProcess({ home, program: 'spark-submit', args, conf: {}, withoutPlugin: true });
    removeAfterTest(spark);

    expect(await spark.exited).toEqual({ code: 0, signal: null });
    expect(spark.log).toContain(`sql: ${SUMS}`);
    expect(spark.log).not.toMatch(/falls? back/);
    expect(await workersMetric(cluster, 'shoal_worker_fetched_bytes_total')).toBeGreaterThan(0);
  });
});
