// "Engines that choose their own winners" of docs/wire-protocol.md.
import { expect, it, onTestFinished } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import { readMetric } from '#bench/rig/read-metric';
import { workerStatus } from '../support/cluster-state.ts';
import { restartMaster, startCluster } from '../support/cluster.ts';
import { Attempt } from './client.ts';
import type { Opened, Watched } from './schema.ts';
import { MasterConnection } from './transport.ts';

const PARTITIONS = 4;
const MAPS = 3;

interface Verified {
  lostMaps: number[];
  waitingFor: string[];
  lostAttempts: Buffer;
}

/** A shuffle with one copy, all of it on the first worker, and a range for each partition. */
async function setUp(config: Config = {}) {
  const cluster = await startCluster({ workers: 1, config });
  const master = new MasterConnection(cluster.address);
  onTestFinished(() => master.close());
  const lease = (await master.call('JoinApplication', { id: 'engine', name: 'engine' })) as object;
  const shape = { partitions: PARTITIONS, maps: MAPS, copies: 1, minCopies: 1 };
  const opened = (await master.call('CreateShuffle', { ...lease, token: 'once', ...shape })) as Opened;
  const shuffle = opened.shape.id;
  const attempt = (map: number) => new Attempt(master, opened, map, [['a'], ['b'], ['c'], ['d']]);
  return {
    cluster,
    master,
    shuffle,
    attempt,
    write: async (map: number): Promise<string> => {
      const one = attempt(map);
      await one.write();
      return one.id;
    },
    verify: async (ids: string[], ranges: number[] = []) => {
      const attempts = Buffer.from(ids.join(''), 'hex');
      const reply = (await master.call('Verify', { shuffle, ranges, attempts })) as Verified;
      const lost = reply.lostAttempts.toString('hex').match(/.{32}/g) ?? [];
      return { lost, lostMaps: reply.lostMaps, waiting: reply.waitingFor.length > 0 };
    },
    /** Has later pushes to these ranges go to a new worker. */
    moveOn: async (ranges: number[]) => {
      const { worker } = await workerStatus(cluster.workers[0]!);
      const next = await cluster.startWorker();
      const failed = ranges.map((range) => ({ range, epoch: 1 }));
      await master.call('Revive', { shuffle, failed, avoid: [worker] });
      return next;
    },
    lossesCounted: () => readMetric(cluster.master, 'shoal_master_maps_lost_total'),
  };
}

const answer = (...lost: string[]) => ({ lost, lostMaps: [], waiting: false });

it('tells each concurrent caller which of its own attempts are lost, and counts each once', async () => {
  const { cluster, master, shuffle, write, verify, moveOn, lossesCounted } = await setUp({
    'rss.worker.timeout': '2s',
  });
  const early = await write(0);
  const doomed = await moveOn([3]);
  const [second, third] = [await write(1), await write(2)];
  expect(await verify([early, second, third])).toEqual(answer());

  await doomed.kill();
  await expect.poll(() => readMetric(cluster.master, 'shoal_master_workers', { state: 'lost' })).toBe(1);
  const sets = [[early], [third, early], [early, second, third], []];
  expect(await Promise.all(sets.map((set) => verify(set)))).toEqual([
    answer(),
    answer(third),
    answer(second, third),
    answer(),
  ]);
  expect(await verify([second, third], [3])).toEqual(answer(second, third));

  expect(await lossesCounted()).toBe(2);
  const logged = () => [...cluster.master.log.matchAll(/(\d+) of an engine's attempts is gone/g)];
  await expect.poll(() => logged().reduce((total, [, count]) => total + Number(count), 0)).toBe(2);
  expect(((await master.call('WatchShuffle', { shuffle })) as Watched).winners).toEqual([]);
});

it('checks only the ranges under suspicion, until one of them has a loss', async () => {
  const { cluster, write, verify, moveOn } = await setUp({ 'rss.worker.timeout': '2s' });
  const doomed = await moveOn([3]);
  const lostInLastRange = await write(0);
  await doomed.kill();
  await expect.poll(() => readMetric(cluster.master, 'shoal_master_workers', { state: 'lost' })).toBe(1);

  const lostEverywhere = 'ab'.repeat(16);
  expect(await verify([lostInLastRange], [0])).toEqual(answer());
  expect(await verify([lostInLastRange, lostEverywhere], [0])).toEqual(
    answer(lostInLastRange, lostEverywhere),
  );
});

it('names no attempt while a worker that may hold one could still come back', async () => {
  const { cluster, write, verify, moveOn, lossesCounted } = await setUp();
  const away = await moveOn([3]);
  const [written, neverWritten] = [await write(0), 'ab'.repeat(16)];
  await away.kill('SIGTERM');
  expect(await verify([written, neverWritten])).toEqual({ ...answer(), waiting: true });
  expect(await lossesCounted()).toBe(0);

  await cluster.startWorker(1);
  await expect.poll(() => verify([written, neverWritten])).toEqual(answer(neverWritten));
});

it('counts once the loss of an attempt that has also committed', async () => {
  const { cluster, attempt, verify, lossesCounted } = await setUp({ 'rss.worker.timeout': '2s' });
  const winner = attempt(1);
  await winner.commit();
  await cluster.workers[0]!.kill();
  const both = { ...answer(winner.id), lostMaps: [1] };
  await expect.poll(() => verify([winner.id])).toEqual(both);
  expect(await verify([winner.id])).toEqual(both);
  expect(await lossesCounted()).toBe(1);
});

it('frees the slots while every map is reported finished, also after a restart', async () => {
  const { cluster, master, shuffle } = await setUp();
  const slotsUsed = () => readMetric(cluster.master, 'shoal_master_slots_used');
  const used = [];
  for (const finishedMaps of [MAPS - 1, MAPS, MAPS, 1, MAPS]) {
    await master.call('ReportProgress', { shuffle, finishedMaps });
    used.push(await slotsUsed());
  }
  expect(used).toEqual([PARTITIONS, 0, 0, PARTITIONS, 0]);

  await restartMaster(cluster);
  expect(await slotsUsed()).toBe(0);
  const again = new MasterConnection(cluster.address);
  onTestFinished(() => again.close());
  await expect.poll(() => again.call('ReportProgress', { shuffle, finishedMaps: 0 })).toEqual({});
  expect(await slotsUsed()).toBe(PARTITIONS);
});

it('refuses a ragged or oversized list of attempts, and progress that cannot be', async () => {
  const { master, shuffle } = await setUp();
  const refusals = [
    ['INVALID_ARGUMENT', 'Verify', { shuffle, attempts: Buffer.alloc(17) }],
    ['INVALID_ARGUMENT', 'Verify', { shuffle, attempts: Buffer.alloc(16 * (2 ** 20 + 1)) }],
    ['INVALID_ARGUMENT', 'ReportProgress', { shuffle, finishedMaps: MAPS + 1 }],
    ['NOT_FOUND', 'ReportProgress', { shuffle: `${shuffle}0` }],
  ] as const;
  for (const [code, method, request] of refusals)
    await expect(master.call(method, request)).rejects.toMatchObject({ code });
});
