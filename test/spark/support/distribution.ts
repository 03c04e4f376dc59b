import { mkdir, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { cached, runTool } from '../../support/cache.ts';

/** A Spark installation: `SHOAL_SPARK_HOME_4_3_0` or the like if set, else Apache's `pyspark` package. */
export async function sparkHome(version: string): Promise<string> {
  const chosen = process.env[`SHOAL_SPARK_HOME_${version.replaceAll('.', '_')}`];
  return chosen ? resolve(chosen) : cached(`spark-${version}`, (folder) => download(version, folder));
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
