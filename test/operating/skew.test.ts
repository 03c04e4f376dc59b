import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { connect, runJob } from 'shoal';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Committer } from '#client/session/committer';
import { KeySketch } from '#client/write/key-sketch';
import type { ListHeavyKeysReply, ListHotPartitionsReply, ShuffleReport } from '#common/protocol/messages';
import { closedAfterTest, writeMap } from '../sdk/fixture.ts';
import { rest, startSecure } from '../security/fixture.ts';
import { restartWorker, startCluster } from '../support/cluster.ts';
import { replaceWorkers } from '../support/elastic.ts';
import { askMaster, masterClient } from '../support/master-client.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { hiddenSkew, HOT_KEY, LONG_KEY, REPORTING } from './skew-fixture.ts';

test('skew that compression hides is found, with its maps, and its keys for the owner alone', async () => {
  const config = { 'rss.log.levels': '*=debug' };
  const { cluster, secret, join: joinAs, command } = await startSecure({ config });
  const { id } = (await hiddenSkew(await joinAs('alice', { config: REPORTING }))).handle;
  const [alice, admin] = [secret.token('alice'), secret.token('root', { admin: true })];
  const get = (path: string, token = alice) => rest(cluster.master, `/api/v1/shuffles/${path}`, token);
  const json = async <T>(path: string, token?: string) => (await (await get(path, token)).json()) as T;

  const report = await json<ShuffleReport>(id, admin);
  expect(report).toMatchObject({
    skew: { verdict: 'skewed', measure: 'records', partition: 5, ratio: 18.6, hotPartitions: 2 },
    hasKeys: true,
  });
  expect(report.largest[0]!.partition).toBe(6);
  const { hotspots } = await json<ListHotPartitionsReply>(`${id}/hotspots`, admin);
  expect(hotspots.map(({ partition, records }) => [partition, records])).toEqual([
    [5, 18_600],
    [1, 11_000],
  ]);
  expect(hotspots[0]!.maps.map(({ map, records }) => [map, records])).toEqual([
    [2, 14_850],
    [0, 1250],
    [1, 1250],
    [3, 1250],
  ]);
  const byRaw = await json<ListHotPartitionsReply>(`${id}/hotspots?sort=rawBytes&order=desc`);
  expect(byRaw.hotspots[0]!.partition).toBe(1);
  expect(await json(`${id}/partitions?search=5`)).toMatchObject({
    total: 1,
    partitions: [{ records: 18_600 }],
  });
  expect((await get(`${id}/partitions?search=five`)).status).toBe(400);
  expect((await command(['list', 'hotspots', id])).stdout).toMatch(
    /\n5 +18\.6 in records +18600 .* 2 \(79\.8%\)/,
  );

  const { keys } = await json<ListHeavyKeysReply>(`${id}/keys`);
  expect(keys).toMatchObject([
    { partition: 5, key: HOT_KEY },
    { partition: 1, key: `${LONG_KEY.slice(0, 99)}…` },
  ]);
  expect(keys[0]!.records / 17_600).toBeCloseTo(1, 1);
  expect((await command(['list', 'keys', id], alice)).stdout).toContain(HOT_KEY);
  for (const other of [admin, secret.token('bob')]) expect((await get(`${id}/keys`, other)).status).toBe(403);
  expect(JSON.stringify([report, hotspots])).not.toContain('onerror');
  for (const daemon of [cluster.master, ...cluster.workers]) expect(daemon.log).not.toContain('onerror');

  const quiet = (await hiddenSkew(await joinAs('alice', { id: 'quiet' }), [2])).handle.id;
  expect(await json(`${quiet}/keys`)).toEqual({ keys: [], total: 0 });
});

test('a map counts once, though its attempts finish in different epochs and threads', async () => {
  const folder = temporaryFolder();
  const cluster = await startCluster({
    workers: 1,
    config: { 'rss.worker.threads': 2, 'rss.worker.base.dirs': `${join(folder, 'a')},${join(folder, 'b')}` },
  });
  const master = masterClient(cluster.address);
  onTestFinished(() => master.close());
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'retries' }));
  const shuffle = await app.createShuffle({ maps: 3, partitions: 4 });
  const rows = [0, 1, 2, 3, 3].map((partition) => [partition, 'ten bytes.'] as const);
  const request = { shuffle: shuffle.handle.id };
  const counted = async () =>
    (await master.call('ListPartitions', request)).partitions.map(({ records, rawBytes }) => [
      records,
      rawBytes,
    ]);
  await writeMap(shuffle, 0, rows);
  expect(await counted()).toEqual([
    [1, 10],
    [1, 10],
    [1, 10],
    [2, 20],
  ]);
  await shuffle.sync();
  await restartWorker(cluster, 0);

  // A commit that never reaches the master leaves a finished attempt behind, as an engine's retry does.
  const unheard = vi.spyOn(Committer.prototype, 'commit').mockResolvedValue(true);
  for (const map of [0, 1, 1]) await writeMap(shuffle, map, rows);
  unheard.mockRestore();
  expect((await master.call('ListLocations', request)).locations.some(({ epoch }) => epoch > 1)).toBe(true);
  expect(await counted()).toEqual([
    [2, 20],
    [2, 20],
    [2, 20],
    [4, 40],
  ]);
});

test('records, maps and keys are known of a shuffle that is only in the object store', async () => {
  const config = { 'rss.storage.remote': pathToFileURL(temporaryFolder()).href };
  const cluster = await startCluster({ workers: 1, config });
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'tier', config: REPORTING }));
  const request = { shuffle: (await hiddenSkew(app)).handle.id };
  await replaceWorkers(cluster);
  await askMaster(cluster, async (master) => {
    await expect
      .poll(() => master.call('InspectShuffle', request))
      .toMatchObject({ skew: { partition: 5, ratio: 18.6 }, silentLocations: 0 });
    const { locations } = await master.call('ListLocations', request);
    const states = locations.flatMap(({ copies }) => copies.map(({ state }) => state));
    expect(states).toContain('stored');
    expect(states).not.toContain('active');
    expect((await master.call('ListHotPartitions', request)).hotspots[0]!.maps[0]!.map).toBe(2);
    expect((await master.call('ListHeavyKeys', request)).keys[0]!.key).toBe(HOT_KEY);
  });
});

test('runJob reports the keys that its map function gave', async () => {
  const cluster = await startCluster({ workers: 1 });
  const folder = temporaryFolder();
  const input = join(folder, 'words.txt');
  writeFileSync(input, 'cod\nherring\nherring\nherring\n');
  const listKeys = () =>
    askMaster(cluster, async (master) => {
      const { shuffles } = await master.call('ListShuffleStatuses', {});
      return (await master.call('ListHeavyKeys', { shuffle: shuffles[0]!.id })).keys;
    });
  await runJob({
    input,
    output: join(folder, 'out.txt'),
    master: cluster.address,
    processes: 0,
    config: REPORTING,
    map: (line) => [[line, 1] as const],
    // The shuffle is gone once the job has ended.
    reduce: async (word) => (word === 'cod' ? JSON.stringify(await listKeys()) : undefined),
  });
  expect(JSON.parse(readFileSync(join(folder, 'out.txt'), 'utf8'))).toEqual([
    { partition: 0, key: 'herring', records: 3 },
  ]);
});

test('a sample finds a heavy key among a million others, in input that has a period', () => {
  const sketch = new KeySketch();
  for (let index = 0; index < 1_000_000; index++)
    if (sketch.wantsNext()) sketch.add(0, index % 16 === 3 ? 'hot' : String(index));
  const [first, ...others] = sketch.heaviest();
  expect([first!.key, others]).toEqual(['hot', []]);
  expect(first!.records / 62_500).toBeGreaterThan(0.8);
  expect(first!.records / 62_500).toBeLessThan(1.2);
});
