import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { cached, digest, ROOT, runTool } from '../../support/cache.ts';
import { libraries } from './libraries.ts';

const SOURCES = join(ROOT, 'jvm/spark/src/it/java/io/shoal/it');
const QUICK_START = ['-J-XX:TieredStopAtLevel=1', '-J-XX:+UseSerialGC'];

/** Compiles some folders of `jvm/spark/src/it/java/io/shoal/it` into one jar. */
export async function jobsJar(
  areas: readonly string[],
  classPath: readonly string[],
  java = 17,
): Promise<string> {
  const files = areas.flatMap((area) =>
    readdirSync(join(SOURCES, area))
      .filter((name) => name.endsWith('.java'))
      .map((name) => join(SOURCES, area, name)),
  );
  const key = digest(String(java < 17), ...classPath, ...files.map((file) => readFileSync(file, 'utf8')));
  const folder = await cached(`jobs-${key}`, async (draft) => {
    const classes = join(draft, 'classes');
    const flags = [
      '-encoding',
      'UTF-8',
      '-proc:none',
      '-cp',
      classPath.flatMap(expand).join(':'),
      '-d',
      classes,
    ];
    if (java >= 17) await runTool('javac', [...QUICK_START, '--release', '17', ...flags, ...files]);
    else await compileForJava8([...flags, ...files]);
    await runTool('jar', [...QUICK_START, '-cf', join(draft, 'jobs.jar'), '-C', classes, '.']);
  });
  return join(folder, 'jobs.jar');
}

async function compileForJava8(args: readonly string[]): Promise<void> {
  const [compiler] = await libraries('compiler');
  const quick = QUICK_START.map((flag) => flag.slice('-J'.length));
  await runTool('java', [...quick, '-jar', compiler!, '-source', '17', '-target', '8', ...args]);
}

/** Only the JDK's own launchers take a star for the jars of a folder. */
function expand(entry: string): string[] {
  const folder = dirname(entry);
  return entry.endsWith('*') ? readdirSync(folder).map((name) => join(folder, name)) : [entry];
}
