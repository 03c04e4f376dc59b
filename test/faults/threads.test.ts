import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'shoal';
import { expect, test } from 'vitest';
import { loadSettings } from '#common/settings/load';
import { readMetric } from '#bench/rig/read-metric';
import { closedAfterTest, expectFailure } from '../sdk/fixture.ts';
import { startSecure } from '../security/fixture.ts';
import { emptied, healed, masterStatus } from '../support/cluster-state.ts';
import { restartWorker, startCluster } from '../support/cluster.ts';
import { Dataset } from '../support/dataset.ts';
import { privateHost } from '../support/group-cluster.ts';
import { askMaster } from '../support/master-client.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const ONE_COPY = { 'rss.push.data.replicate': false, 'rss.compression.codec': 'none' };

function threaded(directories: number, threads = directories) {
  const folder = temporaryFolder();
  const disks = Array.from({ length: directories }, (_, index) => join(folder, `disk${index}`));
  return { 'rss.worker.base.dirs': disks.join(), 'rss.worker.threads': threads };
}

test('threads are one worker with one metrics page, through a kill and a change in their number', async () => {
  const cluster = await startCluster({ workers: 2, config: threaded(3) });
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'threads' }));
  const data = new Dataset({ partitions: 48, records: 2000 });
  const shuffle = await app.createShuffle(data.dimensions);
  await data.commit(shuffle);
  const portsOf = async (): Promise<number[]> =>
    (await masterStatus(cluster)).workers
      .map(({ stores }) => new Set(stores.map(({ pushPort }) => pushPort)).size)
      .sort();
  expect(await portsOf()).toEqual([3, 3]);
  const [first, second] = await Promise.all(
    ['first', 'second'].map(async (copy, index) =>
      readMetric(cluster.workers[index]!, 'shoal_worker_pushed_bytes_total', { copy }),
    ),
  );
  expect([first! > 0, first]).toEqual([true, second]);
  expect(await readMetric(cluster.workers[0]!, 'shoal_worker_pool_bytes')).toBe(3 * 8 * 2 ** 20);

  await cluster.workers[0]!.kill();
  await data.check(shuffle);
  await cluster.startWorker(0, { config: { 'worker.threads': 2 } });
  await healed(cluster);
  expect(await portsOf()).toEqual([2, 3]);
  await cluster.workers[1]!.kill();
  await restartWorker(cluster, 0, 'SIGTERM');
  await data.check(shuffle);
  await app.delete();
  await emptied(cluster);
});

test('a thread takes pushes, flushes and serves reads while the main thread is blocked', async () => {
  const cluster = await startCluster({ workers: 0, config: threaded(2) });
  const STALL_FILE = join(cluster.directory, 'stalled');
  const worker = await cluster.startWorker(0, {
    env: { STALL_FILE, NODE_OPTIONS: `--import=${new URL('stall-main-thread.js', import.meta.url).href}` },
  });
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'threads', config: ONE_COPY }));
  // Five times its pool.
  const data = new Dataset({ maps: 1, partitions: 1, records: 4000, recordBytes: 10_000 });
  const isOnSecond = (shuffle: string): Promise<boolean> =>
    askMaster(cluster, async (master) =>
      (await master.call('OpenShuffle', { shuffle })).layout!.locations[0]!.copies[0]!.incarnation.endsWith(
        '.1',
      ),
    );
  let shuffle = await app.createShuffle(data.dimensions);
  while (!(await isOnSecond(shuffle.handle.id))) shuffle = await app.createShuffle(data.dimensions);

  worker.signal('SIGURG');
  await expect.poll(() => existsSync(STALL_FILE)).toBe(true);
  await data.commit(shuffle);
  expect(await data.check(shuffle)).toBe(4000);
  rmSync(STALL_FILE);
  expect(await readMetric(worker, 'shoal_worker_flushed_bytes_total')).toBeGreaterThan(30e6);
});

test('every thread checks passes, holds to one quota, and follows live log levels', async () => {
  const config = { ...threaded(4), 'rss.quota.user.bytes': '16m', 'rss.worker.flush.maxAge': '50ms' };
  const { cluster, join: joinAs, command } = await startSecure({ workers: 1, config });
  await command(['log-level', 'worker.storage.flush=debug']);
  const app = await joinAs('alice', { config: ONE_COPY });
  const data = new Dataset({ maps: 40, partitions: 16, records: 100, recordBytes: 10_000 });
  const shuffle = await app.createShuffle(data.dimensions);
  await expectFailure(() => data.commit(shuffle), 'LIMIT_EXCEEDED');
  expect((await shuffle.status()).committed).toBeLessThan(22);
  await expect
    .poll(() => cluster.workers[0]!.log)
    .toMatch(/"module":"worker\.storage\.flush","thread":3,.*"msg":"flushing"/);
});

test('threads count up from fixed ports, and one that is taken stops the start', async () => {
  const config = { ...threaded(2), 'rss.bind.host': privateHost(), 'rss.fetchserver.port': 9500 };
  const cluster = await startCluster({ workers: 0 });
  const launch = (more: object) =>
    cluster.startWorker(undefined, { config: { ...config, ...threaded(2), ...more } });
  await launch({ 'rss.pushserver.port': 9400 });
  expect((await masterStatus(cluster)).workers[0]!.stores).toMatchObject([
    { pushPort: 9400, fetchPort: 9500 },
    { pushPort: 9401, fetchPort: 9501 },
  ]);
  await expect(launch({ 'rss.pushserver.port': 9399, 'rss.fetchserver.port': 0 })).rejects.toThrow(
    /:9400: the port is in use/,
  );

  const adjacent = { 'worker.base.dirs': '/a,/b', 'pushserver.port': 9092, 'fetchserver.port': 9093 };
  const load = (overrides: object) =>
    loadSettings({ role: 'tool', env: {}, overrides: { ...adjacent, ...overrides } }).settings;
  expect(load({})['worker.threads']).toBe(1);
  expect(() => load({ 'worker.threads': 2 })).toThrow('as many unused ports');
  expect(() => load({ 'worker.threads': 3 })).toThrow('as many directories');
});
