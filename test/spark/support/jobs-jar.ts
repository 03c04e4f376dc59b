import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, digest, ROOT, runTool } from '../../support/cache.ts';

const SOURCES = join(ROOT, 'jvm/spark/src/it/java/io/shoal/it');
const QUICK_START = ['-J-XX:TieredStopAtLevel=1', '-J-XX:+UseSerialGC'];

/** Compiles some folders of `jvm/spark/src/it/java/io/shoal/it` into one jar. */
export async function jobsJar(areas: readonly string[], classPath: readonly string[]): Promise<string> {
  const files = areas.flatMap((area) =>
    readdirSync(join(SOURCES, area))
      .filter((name) => name.endsWith('.java'))
      .map((name) => join(SOURCES, area, name)),
  );
  const key = digest(...classPath, ...files.map((file) => readFileSync(file, 'utf8')));
  const folder = await cached(`jobs-${key}`, async (draft) => {
    const classes = join(draft, 'classes');
    const flags = ['--release', '17', '-encoding', 'UTF-8', '-proc:none', '-cp', classPath.join(':')];
    await runTool('javac', [...QUICK_START, ...flags, '-d', classes, ...files]);
    await runTool('jar', [...QUICK_START, '-cf', join(draft, 'jobs.jar'), '-C', classes, '.']);
  });
  return join(folder, 'jobs.jar');
}
