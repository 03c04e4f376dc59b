import { readdirSync, readFileSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { cached, digest, ROOT, runTool } from '../../support/cache.ts';

const SOURCES = join(ROOT, 'jvm/flink/src/it/java/io/shoal/it');
const OLDEST = '1.20.5';

export const NEWEST = '2.3.0';
export const SMOKE = process.env.SHOAL_ENGINE_TIER === 'smoke';
export const VERSIONS = process.env.SHOAL_FLINK_VERSIONS?.split(',') ?? (SMOKE ? [NEWEST] : [OLDEST, NEWEST]);
export const PLUGIN_JAR = join(ROOT, 'flink/target/shoal-flink.jar');
export const QUICK_START = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-XX:ReservedCodeCacheSize=240m'];

export interface Installation {
  /** Flink's `lib/`, with the plugin in it. */
  readonly classPath: string;
  /** The jobs of `jvm/flink/src/it`, which reach a cluster as a user's jar does. */
  readonly jobsJar: string;
}

export async function install(version: string): Promise<Installation> {
  const home = await cached(`flink-${version}`, (folder) => download(version, folder));
  const lib = join(home, 'lib/*');
  const files = readdirSync(SOURCES).map((name) => join(SOURCES, name));
  const key = digest(version, ...files.map((file) => readFileSync(file, 'utf8')));
  const jobs = await cached(`flink-jobs-${key}`, async (folder) => {
    const [quick, classes] = [QUICK_START.map((flag) => `-J${flag}`), join(folder, 'classes')];
    await runTool('javac', [...quick, '--release', '17', '-proc:none', '-cp', lib, '-d', classes, ...files]);
    await runTool('jar', [...quick, '-cf', join(folder, 'jobs.jar'), '-C', classes, '.']);
  });
  return { classPath: `${PLUGIN_JAR}:${lib}`, jobsJar: join(jobs, 'jobs.jar') };
}

/** Apache's package for Python has the jars of a distribution. */
async function download(version: string, folder: string): Promise<void> {
  const target = join(folder, 'package');
  const wanted = `apache-flink-libraries==${version}`;
  await runTool('python3', ['-m', 'pip', 'install', '--no-deps', '--target', target, wanted]);
  await rename(join(target, 'pyflink/lib'), join(folder, 'lib'));
  await rm(target, { recursive: true });
}
