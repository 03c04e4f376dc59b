import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { cached, ROOT, runTool } from './cache.ts';

/** Upgrades are tested from this commit, and benchmarks are held against it. */
export const RELEASED = 'e21bd03';

export interface Release {
  readonly home: string;
  readonly executable: string;
  /** Importing this URL gives its SDK. */
  readonly sdk: string;
}

/** Builds the released commit from the clone's history, once. */
export async function buildReleased(): Promise<Release> {
  const home = await cached(`shoal-${RELEASED}`, async (folder) => {
    await unpackReleased(folder);
    await runTool('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], folder);
    await runTool('npm', ['run', 'build'], folder);
  });
  const sdk = pathToFileURL(join(home, 'dist/client/src/index.js')).href;
  return { home, executable: join(home, 'bin/shoal'), sdk };
}

/** Builds the released Java client and plugin, once, and gives the jar's path. */
export async function buildReleasedJar(): Promise<string> {
  const home = await cached(`shoal-${RELEASED}-jar`, async (folder) => {
    await unpackReleased(folder);
    await runTool('mvn', ['--batch-mode', '--quiet', '-Dmaven.test.skip', 'package'], join(folder, 'spark'));
  });
  return join(home, 'spark/target/shoal-spark.jar');
}

async function unpackReleased(folder: string): Promise<void> {
  const archive = join(folder, 'source.tar');
  await runTool('git', ['archive', '--output', archive, RELEASED], ROOT);
  await runTool('tar', ['-xf', archive], folder);
  await rm(archive);
}
