import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { connect, type Shuffle, type ShuffleOptions } from 'shoal';
import { expect, it, onTestFinished } from 'vitest';
import { TcpNetwork } from '#common/runtime/tcp-network';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { readMetric } from '#bench/rig/read-metric';
import { healed } from '../support/cluster-state.ts';
import { startCluster } from '../support/cluster.ts';
import { askMaster } from '../support/master-client.ts';
import {
  closedAfterTest,
  type Config,
  expectFailure,
  expectRows,
  readTexts,
  type Row,
  writeMap,
} from './fixture.ts';

/** A worker for each `HOST RACK TAGS`. */
async function startAt(places: string[], config: Config = {}): Promise<ProcessCluster> {
  const cluster = await startCluster({ workers: 0, config });
  await Promise.all(places.map((place, index) => addWorker(cluster, place, index)));
  return cluster;
}

function addWorker(cluster: ProcessCluster, place: string, index?: number): Promise<unknown> {
  const [host = '', rack = '', tags] = place.split(' ');
  return cluster.startWorker(index, {
    config: { 'host.id': host, 'worker.rack': rack, ...(tags && { 'worker.tags': tags }) },
  });
}

async function create(
  cluster: ProcessCluster,
  config: Config,
  options: Partial<ShuffleOptions>,
): Promise<Shuffle> {
  const impatient = { 'register.shuffle.max.retry': 0, ...config };
  const app = closedAfterTest(
    await connect({ master: cluster.address, name: 'near', id: 'near', config: impatient }),
  );
  return app.createShuffle({ maps: 1, partitions: 16, ...options });
}

/** The different lists of hosts that a shuffle's locations have. */
async function hostsOf(cluster: ProcessCluster, { handle }: Shuffle): Promise<string[]> {
  const { layout } = await askMaster(cluster, (master) => master.call('OpenShuffle', { shuffle: handle.id }));
  return [
    ...new Set(layout!.locations.map(({ copies }) => copies.map(({ hostId }) => hostId).join())),
  ].sort();
}

it('meets a hint where it can, falls back where it cannot, and reads the nearest copy', async () => {
  const cluster = await startAt(['a1 a', 'a2 a', 'b1 b']);
  const placed = async (config: Config, locality?: 'node' | 'rack') =>
    hostsOf(cluster, await create(cluster, config, { locality }));
  expect(await placed({ 'host.id': 'a2' }, 'node')).toEqual(['a2,b1']);
  expect(await placed({ 'host.id': 'a2' }, 'rack')).toEqual(['a1,b1', 'a2,b1']);
  expect(await placed({ 'host.id': 'b9', 'worker.rack': 'b' }, 'node')).toEqual(['b1,a1', 'b1,a2']);
  for (const hosts of [await placed({ 'host.id': 'c1' }, 'rack'), await placed({})]) {
    expect(hosts.length).toBeGreaterThan(1);
    for (const pair of hosts) expect(pair).toMatch(/^(a.,b1|b1,a.)$/);
  }

  await writeMap(await create(cluster, { 'host.id': 'a1' }, { locality: 'node', name: 'read' }), 0, [
    [0, 'near'],
  ]);
  const fetchers = async (config: Config): Promise<boolean[]> => {
    const fetched = () =>
      Promise.all(cluster.workers.map((one) => readMetric(one, 'shoal_worker_fetched_bytes_total')));
    const before = await fetched();
    expect(await readTexts(await create(cluster, config, { name: 'read' }))).toEqual(['near']);
    return (await fetched()).map((bytes, index) => bytes > before[index]!);
  };
  expect(await fetchers({ 'host.id': 'b1' })).toEqual([false, false, true]);
  expect(await fetchers({ 'host.id': 'b9', 'worker.rack': 'b' })).toEqual([false, false, true]);
  expect(await fetchers({ 'host.id': 'c1' })).toEqual([true, false, false]);
});

it('reaches a worker on this host by its Unix socket', async () => {
  const cluster = await startCluster({ workers: 1 });
  const shuffle = await create(cluster, { 'push.data.replicate': false }, { locality: 'node' });
  await writeMap(shuffle, 0, [[0, 'local']]);
  expect(await readTexts(shuffle)).toEqual(['local']);
  const { layout } = await askMaster(cluster, (master) =>
    master.call('OpenShuffle', { shuffle: shuffle.handle.id }),
  );
  const { incarnation } = layout!.locations[0]!.copies[0]!;
  // One line is the listener's, and the others are its only connections': one to push and one to fetch.
  expect(readFileSync('/proc/net/unix', 'utf8').split(`@shoal-worker-${incarnation}`)).toHaveLength(4);
  expect(await readMetric(cluster.workers[0]!, 'shoal_worker_connections')).toBe(2);
});

it('falls back to TCP, with what was written meanwhile, when the socket cannot be reached', async () => {
  const network = new TcpNetwork();
  const heard: string[] = [];
  const receiver = {
    target: () => Buffer.alloc(100),
    received: (bytes: Uint8Array, length: number) =>
      heard.push(Buffer.from(bytes).toString('utf8', 0, length)) > 0,
    closed: () => undefined,
  };
  const listener = await network.listen({ host: '127.0.0.1', port: 0 }, (open) => void open(receiver));
  const socket = network.connect(
    { host: '127.0.0.1', port: listener.port, socket: 'shoal-absent' },
    receiver,
  );
  onTestFinished(() => [socket, listener].forEach((one) => one.close()));
  socket.write([Buffer.from('early')]);
  await expect.poll(() => heard).toEqual(['early']);
});

it('keeps a shuffle to the workers with its tags, also in revives and repairs', async () => {
  const cluster = await startAt(['x1 r ssd,eu', 'x2 r ssd,eu', 'y r ssd'], { 'rss.worker.timeout': '2s' });
  await expectFailure(
    () => create(cluster, {}, { tags: ['ssd', 'gpu'] }),
    'NO_CAPACITY',
    'no worker has the tags ["gpu","ssd"]',
  );
  const shuffle = await create(cluster, {}, { tags: ['eu', 'ssd'], name: 'tagged', maps: 2 });
  await expectFailure(
    () => create(cluster, {}, { tags: ['ssd'], name: 'tagged', maps: 2 }),
    'CONFLICT',
    'tags',
  );
  await writeMap(shuffle, 0, [[0, 'before']]);
  await cluster.workers[0]!.kill();
  await writeMap(shuffle, 1, [[0, 'after']]);
  await addWorker(cluster, 'x3 r eu,ssd,more');
  await healed(cluster);
  for (const hosts of await hostsOf(cluster, shuffle)) expect(hosts).toMatch(/^x[23],x[23]$/);
  expect(await readTexts(shuffle)).toEqual(['before', 'after']);
});

it('gives a worker that joins its share of a shuffle that is running hot', async () => {
  const cluster = await startCluster({ workers: 1 });
  const shuffle = await create(cluster, { 'push.data.replicate': false }, { maps: undefined });
  const quiet = await create(cluster, { 'push.data.replicate': false }, {});
  await cluster.startWorker();
  const rows = Array.from({ length: 64 }, (_, index): Row => [index % 16, randomBytes(32_000)]);
  const pushed = () =>
    Promise.all(cluster.workers.map((one) => readMetric(one, 'shoal_worker_pushed_bytes_total')));
  let maps = 0;
  const writeOne = async (): Promise<number> => {
    const before = await pushed();
    await writeMap(shuffle, maps++, rows);
    const [old, joined] = (await pushed()).map((bytes, index) => bytes - before[index]!);
    return Math.round((10 * joined!) / (old! + joined!)) / 10;
  };
  await expect.poll(writeOne, { interval: 100 }).toBe(0.5);
  await shuffle.seal({ maps });
  await expectRows(shuffle, Array<Row[]>(maps).fill(rows));
  const { layout } = await askMaster(cluster, (master) =>
    master.call('OpenShuffle', { shuffle: quiet.handle.id }),
  );
  expect(layout!.locations.map(({ epoch }) => epoch)).toEqual([1, 1, 1, 1]);
});
