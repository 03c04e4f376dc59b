import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, digest, ROOT, runTool } from '../../support/cache.ts';

const POM = join(ROOT, 'test/spark/pom.xml');

/** The jars of a profile of `test/spark/pom.xml`, or of several with commas between them. */
export async function libraries(profile: string, properties: Record<string, string> = {}): Promise<string[]> {
  const flags = Object.entries(properties).map(([name, value]) => `-D${name}=${value}`);
  const folder = await cached(
    `${profile.replaceAll(',', '-')}-${digest(readFileSync(POM, 'utf8'), ...flags)}`,
    (draft) => {
      const goal = ['dependency:copy-dependencies', `-DoutputDirectory=${draft}`];
      return runTool('mvn', ['--batch-mode', '--quiet', '--file', POM, `-P${profile}`, ...flags, ...goal]);
    },
  );
  return readdirSync(folder).map((name) => join(folder, name));
}
