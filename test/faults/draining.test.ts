import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { freeze, httpGet, startCluster } from '../support/cluster.ts';
import { masterStatus, waitFor } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import { emptyShuffle, segmentsOf, writtenShuffle } from './fixture.ts';

const ONE_COPY = { 'rss.push.data.replicate': false };
const CLEAN = { code: 0, signal: null };
const data = new Dataset({ maps: 4, partitions: 24, records: 3000 });

test.each([
  ['one copy', ONE_COPY],
  ['two copies', {}],
])('with %s, SIGTERM to two of three workers in mid-job loses nothing', async (_, config) => {
  const cluster = await startCluster({ workers: 3 });
  const shuffle = await emptyShuffle(cluster, data, config);
  await data.commit(shuffle, [0, 1]);
  await using writer = shuffle.writer(2);
  await data.write(writer, 2, 0, 2000);
  const exits = Promise.all(cluster.workers.slice(0, 2).map((worker) => worker.kill('SIGTERM')));
  await data.write(writer, 2, 2000);
  await writer.commit();
  await data.commit(shuffle, [3]);
  expect(await exits).toEqual([CLEAN, CLEAN]);
  expect(await data.check(shuffle)).toBe(data.total);
  expect(await shuffle.verify()).toEqual([]);
  for (const index of [0, 1]) expect(segmentsOf(cluster, index, shuffle)).not.toEqual([]);
});

test('SIGUSR2 moves all of a worker, which is then forgotten, and SIGINT moves nothing', async () => {
  const cluster = await startCluster({ workers: 3 });
  const shuffle = await writtenShuffle(cluster, data, ONE_COPY);
  const [first, second, last] = cluster.workers;
  expect(await first!.kill('SIGINT')).toEqual(CLEAN);
  expect(await readMetric(last!, 'shoal_worker_pulled_bytes_total')).toBe(0);
  await cluster.startWorker(0);

  second!.signal('SIGUSR2');
  expect(await second!.kill('SIGTERM')).toEqual(CLEAN);
  expect((await masterStatus(cluster)).workers.map(({ state }) => state)).toEqual(['active', 'active']);
  expect(segmentsOf(cluster, 1, shuffle)).toEqual([]);
  expect(await data.check(shuffle)).toBe(data.total);
});

test('a hand-over flushes first, is not ready, and ends at SIGINT', async () => {
  const cluster = await startCluster({ workers: 1 });
  const shuffle = await writtenShuffle(cluster, new Dataset(), ONE_COPY);
  const [worker] = cluster.workers;
  const thaw = freeze(cluster.master);
  worker!.signal('SIGTERM');
  await waitFor('a flush', () => segmentsOf(cluster, 0, shuffle).length === 0 && 'there is no segment');
  await sleep(200);
  expect(await httpGet(worker!, '/readyz')).toEqual({ status: 503, body: 'stopping\n' });
  expect(await worker!.kill('SIGINT')).toEqual(CLEAN);
  thaw();
});
