import { renameSync } from 'node:fs';
import { expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { healed, masterStatus } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import {
  emptyShuffle,
  locationsOf,
  reusedCluster,
  segmentsOf,
  stopWorkers,
  writtenShuffle,
} from './fixture.ts';

const cluster = reusedCluster({
  workers: 2,
  config: { 'rss.disk.check.interval': '200ms', 'rss.worker.location.maxSize': '1m' },
});
const data = new Dataset();

function directory(worker: number): string {
  return cluster().workerDirectories(worker)[0]!;
}

/** As the master sees it. */
async function healthOf(worker: number): Promise<string | undefined> {
  const stores = (await masterStatus(cluster())).workers.flatMap(({ stores }) => stores);
  return stores.find(({ path }) => path === directory(worker))?.health;
}

it('a range that passes rss.worker.location.maxSize continues at new locations', async () => {
  const large = new Dataset({ maps: 2, partitions: 1, records: 3000, recordBytes: 1000 });
  const shuffle = await writtenShuffle(cluster(), large, { 'rss.compression.codec': 'none' });
  const locations = await locationsOf(cluster(), shuffle);
  // 6 MB, in locations that may each pass 1 MiB by one push of up to 1 MiB.
  expect(locations.length).toBeGreaterThanOrEqual(3);
  expect(locations.length).toBeLessThanOrEqual(7);
  expect(locations.slice(0, -1).map(({ sealed }) => sealed)).not.toContain(false);
  expect(await large.check(shuffle)).toBe(large.total);
});

it('a directory that vanishes leaves service under a writer, and returns with its data', async () => {
  const shuffle = await emptyShuffle(cluster(), data);
  await data.commit(shuffle, [0, 1]);
  await shuffle.sync();
  const writer = shuffle.writer(2);
  await data.write(writer, 2, 0, 200);

  renameSync(directory(0), `${directory(0)}-away`);
  await expect.poll(() => healthOf(0)).toBe('failed');
  const labels = { dir: directory(0), state: 'failed' };
  expect(await readMetric(cluster().workers[0]!, 'shoal_worker_directory_health', labels)).toBe(1);
  await data.write(writer, 2, 200);
  expect(await writer.commit()).toEqual({ won: true });
  expect(await data.check(shuffle)).toBe(data.total);

  renameSync(`${directory(0)}-away`, directory(0));
  await healed(cluster());
  await cluster().workers[1]!.kill();
  expect(await data.check(shuffle)).toBe(data.total);
});

it('a directory that someone has emptied is set up again, and refilled from the other copy', async () => {
  const shuffle = await writtenShuffle(cluster(), data);
  await shuffle.sync();
  // In one step, since a check in the middle of a removal would find something else.
  renameSync(`${directory(0)}/shoal-worker`, `${directory(0)}/rubbish`);
  await expect.poll(() => segmentsOf(cluster(), 0, shuffle)).not.toEqual([]);
  await healed(cluster());
  await cluster().workers[1]!.kill();
  expect(await data.check(shuffle)).toBe(data.total);
});

it('with rss.worker.unavailable.dirs.remove false, a failed directory stops its worker', async () => {
  await cluster().workers[1]!.kill();
  const worker = await cluster().startWorker(1, { config: { 'worker.unavailable.dirs.remove': false } });
  renameSync(directory(1), `${directory(1)}-away`);
  const { code } = await worker.exited();
  renameSync(`${directory(1)}-away`, directory(1));
  expect(code).toBe(1);
  expect(worker.log).toContain(`directory ${directory(1)} is failed`);
  expect(worker.log).toContain('rss.worker.unavailable.dirs.remove is false');
});

it('below the watermark everywhere, pushes say that the cluster is full, and reads and deletes go on', async () => {
  const stored = await writtenShuffle(cluster(), data);
  const unwritten = await emptyShuffle(cluster(), data, { 'rss.register.shuffle.max.retry': 0 });
  await stopWorkers(cluster(), 'SIGTERM');
  const config = { 'disk.space.safe.watermark.size': '1000000GB' };
  await Promise.all([0, 1].map((worker) => cluster().startWorker(worker, { config })));

  const full = {
    code: 'NO_CAPACITY',
    retryable: true,
    message: expect.stringMatching(/cluster is full.*watermark/),
  };
  await expect(data.commit(unwritten)).rejects.toMatchObject(full);
  await expect(emptyShuffle(cluster(), data, { 'rss.register.shuffle.max.retry': 0 })).rejects.toMatchObject(
    full,
  );
  expect(await data.check(stored)).toBe(data.total);
  const segments = (): string[] => [0, 1].flatMap((worker) => segmentsOf(cluster(), worker, stored));
  expect(segments()).toHaveLength(2);
  await stored.delete();
  await expect.poll(segments).toEqual([]);
  await stopWorkers(cluster(), 'SIGKILL');
});
