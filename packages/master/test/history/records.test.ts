import { expect, it } from 'vitest';
import { decode, encode, type Init, type JobRecord } from '#common/protocol/messages';
import { causeOf } from '../../src/history/cause.ts';
import { FinishedJobs } from '../../src/history/finished-jobs.ts';
import { JobLog, SHUFFLES_KEPT } from '../../src/history/job-log.ts';
import { Outbox } from '../../src/history/outbox.ts';
import { ShuffleLog } from '../../src/history/shuffle-log.ts';
import { Catalog } from '../../src/state/catalog.ts';

function recordOf(job: Init<'JobSummary'>): JobRecord {
  return decode('JobRecord', encode('JobRecord', { job: { figures: {}, ...job } }));
}

it('keeps the slowest of very many shuffles, and the sums of all, also across masters', () => {
  const catalog = new Catalog(
    decode('StateRecord', encode('StateRecord', { id: 'a'.repeat(16) })),
    () => undefined,
  );
  const application = catalog.joinApplication(
    { user: '', id: 'a', name: 'a', ttlMs: 0, origin: null },
    () => '',
  );
  const shape = decode('ShuffleShape', encode('ShuffleShape', { partitions: 1, rangeSize: 1 }));
  const job = new JobLog(application, 0);
  for (let index = 0; index < 5000; index++) {
    const named = { ...shape, application: application.record.key, name: `s${index}` };
    const log = new ShuffleLog(catalog.createShuffle(named, { token: 't', maps: 1, origin: null }), index);
    log.summary.figures!.records = 2;
    log.end(index + (index === 4321 ? 900 : 1));
    job.close(log);
    expect(job.held).toBeLessThan(2 * SHUFFLES_KEPT);
  }
  const next = new JobLog(application, 9000);
  next.resume(job.record(8000));
  const { job: summary, shuffles } = next.record(10_000);
  expect(summary).toMatchObject({ startedMs: 0, shuffles: 5000, figures: { records: 10_000 } });
  expect(shuffles).toHaveLength(SHUFFLES_KEPT);
  expect(shuffles.map(({ name }) => name)).toContain('s4321');
});

it('forgets the oldest jobs once their records pass the size', () => {
  const finished = new FinishedJobs(new Outbox(undefined), { maxCount: 100, maxBytes: 1200 });
  for (const endedMs of [3, 1, 2, 3])
    finished.put(recordOf({ key: `k${endedMs}`, name: 'n'.repeat(200), endedMs }));
  finished.trim(0);
  const { jobs } = finished.list({ list: null, fromMs: 0 }, undefined);
  expect(jobs.map(({ key }) => key)).toEqual(['k3', 'k2']);
});

it.each<[Init<'JobSummary'>, string]>([
  [{ figures: { memoryWaitMs: 4000, retries: 3 } }, ''],
  [
    { figures: { memoryWaitMs: 20_000, diskWaitMs: 65_000 } },
    "Its pushes waited 1 min 5 s for room on the workers' disks.",
  ],
  [
    { figures: { memoryWaitMs: 20_000, lostMaps: 1 } },
    "Its pushes waited 20 s for room in the workers' memory.",
  ],
  [{ figures: { lostMaps: 2 } }, 'The output of 2 maps was lost.'],
  [
    { fallbacks: { noCapacity: 1 } },
    "1 shuffle fell back to the engine's own: 1 because Shoal had no capacity.",
  ],
])('explains a job of 100 s with %j', (job, cause) => {
  expect(causeOf(recordOf({ durationMs: 100_000, ...job }).job!, [])).toBe(cause);
});
