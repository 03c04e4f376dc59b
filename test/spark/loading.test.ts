// The ways in which the plugin gets into Spark, or says why not.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { ROOT } from '../support/cache.ts';
import { startCluster } from '../support/cluster.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { FETCHED } from './faults/daemons.ts';
import { javaHome, sparkHome } from './support/distribution.ts';
import { removeAfterTest, workersMetric } from './support/fixture.ts';
import { FULL, NEWEST } from './support/matrix.ts';
import { localCluster, onShoal } from './support/spark-driver.ts';
import { SparkProcess } from './support/spark-process.ts';

it('comes by --packages from the Maven repository that the build makes', async () => {
  const cluster = await startCluster({ workers: 1 });
  const folder = temporaryFolder();
  // Ivy would otherwise look in public repositories first.
  const settings = join(folder, 'ivysettings.xml');
  const repository = pathToFileURL(join(ROOT, 'jvm/target/repository')).href;
  writeFileSync(
    settings,
    `<ivysettings><settings defaultResolver="built"/>
       <resolvers><ibiblio name="built" m2compatible="true" root="${repository}"/></resolvers></ivysettings>`,
  );
  const spark = new SparkProcess({
    home: await sparkHome(NEWEST),
    program: 'spark-submit',
    args: ['--packages', 'io.shoal:shoal-spark:0.1.0', join(ROOT, 'test/spark/programs/count.py')],
    conf: {
      ...onShoal(cluster),
      ...localCluster({ executors: 1, cores: 2 }),
      'spark.sql.shuffle.partitions': 4,
      'spark.jars.ivy': folder,
      'spark.jars.ivySettings': pathToFileURL(settings).href,
    },
    withoutPlugin: true,
  });
  removeAfterTest(spark);
  expect(await spark.exited).toEqual({ code: 0, signal: null });
  expect(spark.log).toContain('sql: 0=13495500 1=13498500 2=13501500');
  expect(await workersMetric(cluster, FETCHED)).toBeGreaterThan(0);
});

it.runIf(FULL)('tells an older Spark which versions it supports', async () => {
  const version = '3.1.3';
  const spark = new SparkProcess({
    home: await sparkHome(version),
    javaHome: await javaHome(`${version}-java8`),
    program: 'spark-shell',
    args: [],
    conf: { ...onShoal(await startCluster({ workers: 0 })), 'spark.master': 'local' },
  });
  removeAfterTest(spark);
  spark.input.end();
  await spark.exited;
  expect(spark.log).toContain(
    `Shoal's plugin supports Spark 3.2 to 3.5 and 4.x, and this is Spark ${version}.`,
  );
});
