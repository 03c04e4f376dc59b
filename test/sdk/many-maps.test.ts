import { join } from 'node:path';
import pLimit from 'p-limit';
import { connect, openShuffle } from 'shoal';
import { expect, onTestFinished, test } from 'vitest';
import { emptied, healed } from '../support/cluster-state.ts';
import { restartMaster, restartWorker, startCluster } from '../support/cluster.ts';
import { masterClient } from '../support/master-client.ts';
import { closedAfterTest, expectRows, readTexts, type Row, writeMap } from './fixture.ts';

test('a sparse shuffle of many maps reads right, when its manifests lie in two epochs', async () => {
  const cluster = await startCluster();
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'sparse' }));
  const shuffle = await app.createShuffle({ maps: 600, partitions: 900 });
  const maps = Array.from({ length: 600 }, (_, map): Row[] =>
    map % 5 === 0
      ? []
      : [
          [(map * 7) % 900, `a${map}`],
          [899, `b${map}`],
        ],
  );
  const commit = (from: number, to: number) =>
    Promise.all(maps.slice(from, to).map((rows, index) => writeMap(shuffle, from + index, rows)));
  await commit(0, 250);
  await restartWorker(cluster, 0, 'SIGTERM');
  await healed(cluster);
  await commit(250, 600);
  await expectRows(shuffle, maps);
  expect([
    await readTexts(shuffle, 7),
    await readTexts(shuffle, 35),
    await readTexts(shuffle, 7 * 128),
  ]).toEqual([['a1'], [], ['a128']]);
  expect(await readTexts(shuffle, 899, { maps: { from: 50, to: 590 } })).toHaveLength(432 + 1);
});

test('maps that commit together are judged one by one, and outlast the master', async () => {
  const cluster = await startCluster();
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'together' }));
  const shuffle = await app.createShuffle({ partitions: 1 });
  const maps = Array.from({ length: 299 }, (_, map): Row[] => [[0, `map ${map}`]]);
  await shuffle.seal({ maps: 299 });
  const master = masterClient(cluster.address);
  onTestFinished(() => master.close());
  const other = (await app.createShuffle({ maps: 2, partitions: 1 })).handle.id;
  const commits = [0, 0, 2, 1].map((map, at) => ({
    map,
    attempt: String(at).repeat(32),
    fingerprint: 'same',
  }));
  expect((await master.call('CommitMany', { shuffle: other, commits })).results).toMatchObject([
    { won: true },
    { won: false, failure: null },
    { failure: { code: 'INVALID_ARGUMENT' } },
    { won: true },
  ]);
  await Promise.all(maps.map((rows, map) => writeMap(shuffle, map, rows)));

  await restartMaster(cluster);
  await expectRows(
    closedAfterTest(await openShuffle(shuffle.handle, { config: { 'rss.rpc.timeout': '59s' } })),
    maps,
  );
  await app.delete();
  // A winner that was left in the store would stop this start.
  await restartMaster(cluster);
  await emptied(cluster);
});

test(
  'a worker with 16 directories and a small heap takes thousands of maps',
  { timeout: 180_000 },
  async () => {
    const cluster = await startCluster({ workers: 0 });
    const directories = Array.from({ length: 16 }, (_, disk) => join(cluster.directory, `disk${disk}`));
    await cluster.startWorker(0, {
      config: { 'worker.base.dirs': directories.join() },
      env: { NODE_OPTIONS: '--max-old-space-size=96' },
    });
    const config = { 'rss.push.data.replicate': false };
    const app = closedAfterTest(await connect({ master: cluster.address, name: 'crowd', config }));
    const shuffle = await app.createShuffle({ maps: 3000, partitions: 256 });
    const maps = Array.from({ length: 3000 }, (_, map): Row[] => [[map % 256, `map ${map}`]]);
    await pLimit(32).map(maps, (rows, map) => writeMap(shuffle, map, rows));
    await expectRows(shuffle, maps);
    expect(await shuffle.verify()).toEqual([]);
  },
);
