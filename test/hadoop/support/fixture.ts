import { afterAll, beforeAll, expect } from 'vitest';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import type { Authority } from '../../support/credentials.ts';
import type { Conf } from './site.ts';
import { Yarn } from './yarn.ts';

/** A worker that is gone counts as lost soon. */
export const QUICK_LOSS = { 'worker.timeout': '10s' };

/** An application master can be recovered from files that are written so. */
export const FLUSHING: Conf = { 'fs.file.impl': 'io.shoal.it.FlushingFileSystem' };

/** Nothing listens there, in the tests' own network namespace. */
export const NOBODY = { address: '127.0.0.1:9' };

/** The form of an application's credential. */
export const CREDENTIAL = /app\.[0-9a-f]{16}-\d+\.[0-9a-f]{64}/;

export function tlsSettings(authority: Authority): Conf {
  return Object.fromEntries(
    Object.entries(authority.issue('job')).map(([key, file]) => [`shoal.${key}`, file]),
  );
}

/** One YARN cluster for a suite's tests. */
export function sharedYarn(version: string): () => Yarn {
  let yarn: Yarn | undefined;
  beforeAll(async () => {
    yarn = await Yarn.start(version);
  });
  afterAll(() => yarn?.stop());
  return () => yarn!;
}

/** Puts empty workers in the place of all that run. */
export async function loseAllData(cluster: ProcessCluster): Promise<void> {
  await Promise.all(cluster.workers.filter(({ running }) => running).map((worker) => worker.kill()));
  await cluster.startWorker();
}

/** The lines must be the numbers below `count`, each once. */
export function expectEachOnce(parts: readonly Buffer[], count: number): void {
  const numbers = Buffer.concat(parts).toString().split('\n').slice(0, -1).map(Number);
  expect(numbers.length).toBe(count);
  expect(numbers.sort((a, b) => a - b).findIndex((number, index) => number !== index)).toBe(-1);
}
