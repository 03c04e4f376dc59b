// What the tests download and compile. All of it is cached, because they run where there is no network.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, digest, ROOT, runTool } from '../../support/cache.ts';

const POM = join(ROOT, 'test/hadoop/pom.xml');

export const FULL = process.env.SHOAL_ENGINE_TIER !== 'smoke';

export const HADOOP_VERSIONS =
  process.env.SHOAL_HADOOP_VERSIONS?.split(',') ?? (FULL ? ['3.3.6', '3.5.0'] : ['3.3.6']);

/** Tez runs on the first Hadoop. */
export const TEZ_VERSION = process.env.SHOAL_TEZ_VERSION ?? '0.10.5';
export const HIVE_VERSION = '4.0.1';

export const QUICK_START =
  '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote';

export function pluginJar(engine: string): string {
  return join(ROOT, engine, 'target', `shoal-${engine}.jar`);
}

/** A folder with the jars of a profile of `test/hadoop/pom.xml`. */
export function libraries(profile: string, version: string): Promise<string> {
  const listed = new RegExp(`<id>${profile}</id>.*?</profile>`, 's').exec(readFileSync(POM, 'utf8'))![0];
  return cached(`${profile}-${version}-${digest(listed)}`, (draft) => {
    const goal = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies';
    const choice = [`-P${profile}`, `-D${profile}=${version}`, `-DoutputDirectory=${draft}`];
    return runTool('mvn', ['--batch-mode', '--quiet', '--file', POM, ...choice, goal]);
  });
}

export function jarsIn(folder: string): string[] {
  return readdirSync(folder)
    .sort()
    .map((name) => join(folder, name));
}

/** Compiles the programs in `jvm/ENGINE/src/it`, and what they share, against some folders of jars. */
export async function jobsJar(engine: string, folders: readonly string[]): Promise<string> {
  const files = ['hadoop', engine].flatMap((module) =>
    jarsIn(join(ROOT, 'jvm', module, 'src/it/java/io/shoal/it')),
  );
  const key = digest(...folders, ...files.map((file) => readFileSync(file, 'utf8')));
  const folder = await cached(`${engine}-jobs-${key}`, async (draft) => {
    const quick = QUICK_START.split(' ').map((flag) => `-J${flag}`);
    const classes = join(draft, 'classes');
    await runTool('javac', [
      ...quick,
      '-proc:none',
      '-cp',
      folders.flatMap(jarsIn).join(':'),
      '-d',
      classes,
      ...files,
    ]);
    await runTool('jar', [...quick, '-cf', join(draft, 'jobs.jar'), '-C', classes, '.']);
  });
  return join(folder, 'jobs.jar');
}
