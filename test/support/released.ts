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
    const archive = join(folder, 'source.tar');
    await runTool('git', ['archive', '--output', archive, RELEASED], ROOT);
    await runTool('tar', ['-xf', archive], folder);
    await rm(archive);
    await runTool('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], folder);
    await runTool('npm', ['run', 'build'], folder);
  });
  const sdk = pathToFileURL(join(home, 'dist/client/src/index.js')).href;
  return { home, executable: join(home, 'bin/shoal'), sdk };
}
