import type { Application, Shuffle } from 'shoal';
import { onTestFinished } from 'vitest';
import { seededBytes } from '#client/jobs/random-bytes';
import { Jobs } from '../chaos/jobs.ts';
import { writeMap } from '../sdk/fixture.ts';

export const HOT = { partition: 37, records: 40 };
export const RECORD_BYTES = 20_000;

/** Three of its four maps have committed. Each wrote a record to every partition but the last, and many to one. */
export async function skewedShuffle(app: Application, name = 'orders'): Promise<Shuffle> {
  const shuffle = await app.createShuffle({ name, maps: 4, partitions: 64 });
  const random = seededBytes(1);
  const partitions = [...Array(63).keys(), ...Array<number>(HOT.records - 1).fill(HOT.partition)];
  for (const map of [0, 1, 2])
    await writeMap(
      shuffle,
      map,
      partitions.map((one) => [one, random(RECORD_BYTES)]),
    );
  return shuffle;
}

/** Runs `work` beside jobs that retry nothing, and fails at their first error or wrong record. */
export async function underLoad(app: Application, work: (jobs: Jobs) => Promise<void>): Promise<void> {
  const jobs = new Jobs(app, 1);
  // It ends the lanes if the work fails.
  onTestFinished(() => app.close());
  await jobs.start();
  await Promise.race([jobs.failed, work(jobs).then(() => jobs.stop())]);
}
