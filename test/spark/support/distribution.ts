import { copyFile, mkdir, rename, rm, cp } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { cached, runTool } from '../../support/cache.ts';
import { libraries } from './libraries.ts';
import { platformOf, usualScala } from './matrix.ts';

/** A Spark installation: `SHOAL_SPARK_HOME_4_3_0` or the like if set, else Apache's `pyspark` package. */
export async function sparkHome(version: string): Promise<string> {
  const { spark, scala } = platformOf(version);
  if (scala !== usualScala(spark))
    return cached(`spark-${spark}-${scala}`, (folder) => assemble(spark, scala, folder));
  const chosen = process.env[`SHOAL_SPARK_HOME_${spark.replaceAll('.', '_')}`];
  return chosen ? resolve(chosen) : cached(`spark-${spark}`, (folder) => download(spark, folder));
}

/** The JDK that a version names, if any: `SHOAL_JAVA_HOME_8` or the like if set, else conda-forge's. */
export async function javaHome(version: string): Promise<string | undefined> {
  const { java } = platformOf(version);
  if (!java) return undefined;
  const chosen = process.env[`SHOAL_JAVA_HOME_${java}`];
  if (chosen) return resolve(chosen);
  const folder = await cached(`jdk-${java}`, (draft) => {
    const from = ['--channel', 'conda-forge', `openjdk=${java}`];
    return runTool('micromamba', ['create', '--yes', '--quiet', '--prefix', join(draft, 'env'), ...from]);
  });
  return join(folder, 'env', java === 8 ? '' : 'lib/jvm');
}

/** The `pyspark` package has one Scala, so the jars for the other come from Maven. */
async function assemble(spark: string, scala: string, folder: string): Promise<void> {
  const usual = await sparkHome(spark);
  for (const part of ['bin', 'python']) await cp(join(usual, part), join(folder, part), { recursive: true });
  await mkdir(join(folder, 'jars'));
  for (const jar of await libraries('spark', { spark, scala }))
    await copyFile(jar, join(folder, 'jars', basename(jar)));
}

/** Unpacks the source archive, which holds the built jars: an install would also zip them into a wheel. */
async function download(version: string, folder: string): Promise<void> {
  await runTool('python3', ['-m', 'pip', 'download', '--no-deps', '--dest', folder, `pyspark==${version}`]);
  const archive = join(folder, `pyspark-${version}.tar.gz`);
  const parts = { 'deps/bin': 'bin', 'deps/jars': 'jars', lib: 'python/lib', pyspark: 'python/pyspark' };
  await runTool('tar', ['-xzf', archive, '-C', folder]);
  await mkdir(join(folder, 'python'));
  const unpacked = join(folder, `pyspark-${version}`);
  for (const [from, to] of Object.entries(parts)) await rename(join(unpacked, from), join(folder, to));
  await Promise.all([archive, unpacked].map((path) => rm(path, { recursive: true })));
}
