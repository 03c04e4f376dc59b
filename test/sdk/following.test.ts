import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type ReadOptions, type Shuffle } from 'shoal';
import { expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { restartMaster, restartWorker, startCluster } from '../support/cluster.ts';
import { segmentsIn } from '../support/store-files.ts';
import { closedAfterTest, type Config, expectFailure, readTexts, type Row, writeMap } from './fixture.ts';

async function start(shape: { maps?: number }, config: Config = {}, client: Config = {}) {
  const cluster = await startCluster({ config });
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'follow', config: client }));
  return { cluster, app, shuffle: await app.createShuffle({ ...shape, partitions: 2 }) };
}

function follow(shuffle: Shuffle, options?: ReadOptions, to = 2): { texts: string[]; ended: Promise<void> } {
  const texts: string[] = [];
  const read = async (): Promise<void> => {
    for await (const batch of shuffle.read({ from: 0, to }, { ...options, follow: true }))
      for (const record of batch) texts.push(Buffer.from(record).toString().trim());
  };
  const ended = read();
  void Promise.allSettled([ended]);
  return { texts, ended };
}

it('gives each record once, through the death of a worker and a restart of the master', async () => {
  const { cluster, shuffle } = await start({ maps: 30 });
  const { texts, ended } = follow(shuffle);
  const expected = [];
  for (let map = 0; map < 30; map++) {
    const rows = Array.from({ length: 200 }, (_, index): Row => [index % 2, `${map}/${index}`.padEnd(1000)]);
    await Promise.all([writeMap(shuffle, map, rows), writeMap(shuffle, map, rows)]);
    expected.push(...rows.map(([, text]) => String(text).trim()));
    if (map === 10) await restartMaster(cluster);
    if (map === 20) await cluster.workers[0]!.kill();
  }
  await ended;
  expect(texts.sort()).toEqual(expected.sort());
});

it('has all the followers of a process share one wait at the master', async () => {
  const { cluster, shuffle } = await start({ maps: 2 });
  const followers = Array.from({ length: 50 }, () => follow(shuffle));
  await sleep(1000);
  await writeMap(shuffle, 1, [[0, 'one']]);
  await expect.poll(() => followers.every(({ texts }) => texts.length === 1)).toBe(true);
  expect(
    await readMetric(cluster.master, 'shoal_master_call_seconds_count', { method: 'WatchShuffle' }),
  ).toBeLessThan(5);
});

it('follows a slice of the maps, and says which are missing when it gives up', async () => {
  const { shuffle } = await start({});
  const slice = follow(shuffle, { maps: { from: 1, to: 3 } });
  for (const map of [0, 2, 1]) await writeMap(shuffle, map, [[0, String(map)]]);
  await slice.ended;
  expect(slice.texts.sort()).toEqual(['1', '2']);
  await expectFailure(() => follow(shuffle, { waitMs: 50 }).ended, 'MAPS_PENDING', 'to be sealed');
  const beyond = follow(shuffle, { maps: { from: 0, to: 9 } });
  await shuffle.seal({ maps: 4 });
  await expectFailure(() => beyond.ended, 'INVALID_ARGUMENT', 'has 4 maps');
  await expectFailure(() => follow(shuffle, { waitMs: 50 }).ended, 'MAPS_PENDING', 'map 3');
});

it.each([
  ['the same', 'zero'],
  ['other', 'changed'],
])('gives a lost map once if its rerun has %s output', async (_, rerun) => {
  const { cluster, shuffle } = await start({ maps: 2 }, { 'rss.worker.flush.maxAge': '1h' });
  await writeMap(shuffle, 0, [[0, 'zero']]);
  const early = follow(shuffle, {}, 1);
  await expect.poll(() => early.texts).toEqual(['zero']);
  await Promise.all([restartWorker(cluster, 0), restartWorker(cluster, 1)]);
  await expect(follow(shuffle).ended).rejects.toMatchObject({ code: 'DATA_LOST', maps: [0] });

  const writer = shuffle.writer(0);
  writer.write(0, Buffer.from(rerun));
  await writer.commit({ allowChange: true });
  await writeMap(shuffle, 1, [[0, 'one']]);
  if (rerun === 'changed')
    return expectFailure(() => early.ended, 'UNAVAILABLE', 'read again from the start');
  await early.ended;
  expect(early.texts).toEqual(['zero', 'one']);
});

it('fetches nothing ahead for a follower that has paused', async () => {
  const { cluster, shuffle } = await start({ maps: 20 });
  const batches = shuffle.read(0, { follow: true })[Symbol.asyncIterator]();
  const fetched = () =>
    Promise.all(cluster.workers.map((one) => readMetric(one, 'shoal_worker_fetched_bytes_total')));
  await writeMap(shuffle, 0, [[0, 'first']]);
  await batches.next();
  const before = await fetched();
  for (let map = 1; map < 20; map++) await writeMap(shuffle, map, [[0, 'later']]);
  expect(await fetched()).toEqual(before);
  await batches.return?.();
});

it("writes nothing to workers' disks for windows that are deleted in time", async () => {
  const { cluster, app } = await start({});
  for (let window = 0; window < 50; window++) {
    await using shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
    await writeMap(shuffle, 0, [[0, String(window)]]);
    expect(await readTexts(shuffle)).toEqual([String(window)]);
    await shuffle.delete();
  }
  for (const [index, worker] of cluster.workers.entries()) {
    expect(await readMetric(worker, 'shoal_worker_flushed_bytes_total')).toBe(0);
    expect(segmentsIn(cluster.workerDirectories(index)[0]!)).toEqual([]);
  }
});
