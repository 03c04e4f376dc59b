import { expect, test } from 'vitest';
import type { Machine } from '../cluster.ts';
import { commitMap, writeAll } from '../job.ts';
import { ONE_COPY, play, type Stage } from './stage.ts';

const BUSY = { workers: 3, maps: 4, partitions: 12, records: 200 };
const COPIES = [
  ['one copy', ONE_COPY],
  ['two copies', {}],
] as const;

const drainAll = ({ cluster }: Stage, machines: Machine[], departure?: 'FOR_GOOD') =>
  Promise.all(machines.map((machine) => cluster.drainWorker(machine, departure)));

const states = ({ cluster }: Stage) => cluster.master.status().workers.map(({ state }) => state);

test.each(COPIES)(
  'with %s, SIGTERM to two of three workers in mid-job loses nothing, and stalls it briefly',
  (_, settings) =>
    play({ ...BUSY, settings }, async (stage) => {
      const { cluster, shuffle, outputs, commit, check, timed, metric } = stage;
      await Promise.all([commit(0), commit(1)]);
      const writer = shuffle.writer(2);
      await writeAll(writer, outputs[2]!.slice(0, 100));
      const going = cluster.machines.slice(0, 2);
      const stopped = drainAll(stage, going);
      const job = async () => {
        await writeAll(writer, outputs[2]!.slice(100));
        await Promise.all([writer.commit(), commit(3), stopped]);
        await check();
      };
      expect(await timed(job)).toBeLessThan(2000);
      for (const machine of going) {
        expect(await metric(machine, 'pulled_bytes_total')).toBe(0);
        expect(machine.volumes[0]!.segments()).not.toEqual([]);
        machine.volumes[0]!.wipe();
      }
      await cluster.world.sleep(130_000);
      expect(await shuffle.verify()).toEqual([]);
    }),
);

test.each(COPIES)(
  'with %s, workers that return leave each location with no more than it needs',
  (_, settings) =>
    play({ ...BUSY, settings }, async (stage) => {
      const { cluster, world, commitAll, check, locations } = stage;
      await commitAll();
      const [before] = await locations();
      const going = cluster.machines.slice(0, 2);
      await drainAll(stage, going);
      await Promise.all(going.map((machine) => cluster.startWorker(machine)));
      await world.until('the cluster to heal', () => cluster.healed(), 10_000);
      for (const { copies } of await locations()) expect(copies).toHaveLength(before!.copies.length);
      await check();
    }),
);

test('a worker whose data all has a copy that stays exits at once, and moves nothing', () =>
  play(BUSY, async (stage) => {
    const { cluster, commitAll, timed, metric } = stage;
    await commitAll();
    expect(await timed(() => drainAll(stage, cluster.machines.slice(0, 1)))).toBeLessThan(200);
    for (const machine of cluster.machines) expect(await metric(machine, 'pulled_bytes_total')).toBe(0);
  }));

test('workers that stop one after another pass their data on to the last', () =>
  play({ ...BUSY, workers: 4 }, async ({ cluster, commitAll, check }) => {
    await commitAll();
    for (const machine of cluster.machines.slice(0, 3)) await cluster.drainWorker(machine);
    await check();
  }));

test.each([
  ['its master', false, 500],
  ['no master', true, 1500],
])('a whole cluster stops quickly with %s, and comes back whole', (_, masterFirst, limitMs) =>
  play(BUSY, async (stage) => {
    const { cluster, commitAll, check, timed } = stage;
    await commitAll();
    if (masterFirst) cluster.masterProcess.kill();
    expect(await timed(() => drainAll(stage, cluster.machines))).toBeLessThan(limitMs);
    if (masterFirst) await cluster.startMaster();
    await Promise.all(cluster.machines.map((machine) => cluster.startWorker(machine)));
    await check();
  }),
);

test('workers that go for good leave two copies behind, at more than the rate of repairs, and are forgotten', () =>
  play({ ...BUSY, workers: 4, settings: { 'worker.repair.rate': 1000 } }, async (stage) => {
    const { cluster, commitAll, check, timed } = stage;
    await commitAll();
    expect(await timed(() => drainAll(stage, cluster.machines.slice(0, 2), 'FOR_GOOD'))).toBeLessThan(3000);
    expect(states(stage)).toEqual(['active', 'active']);
    expect(cluster.master.status().locationsShort).toBe(0);
    await cluster.stopWorker(cluster.machines[2]!);
    await check();
  }));

test('at its deadline a worker exits, having secured first what had no other copy', () =>
  play({ ...BUSY, settings: { 'worker.drain.timeout': 20_000 } }, async (stage) => {
    const { cluster, client, outputs, commitAll, timed } = stage;
    await commitAll();
    const lone = await (
      await cluster.client('other', ONE_COPY).connect()
    ).createShuffle({ maps: 1, partitions: 12 });
    const writer = lone.writer(0);
    await writeAll(writer, outputs[0]!.slice(0, 24));
    await writer.commit();
    for (const { volumes } of cluster.machines.slice(1)) volumes[0]!.writeDelayMs = 6000;
    const tookMs = await timed(() => drainAll(stage, cluster.machines.slice(0, 1), 'FOR_GOOD'));
    expect(tookMs).toBeGreaterThan(20_000);
    expect(tookMs).toBeLessThan(21_000);
    const { layout } = await client.master.call('OpenShuffle', { shuffle: lone.handle.id });
    for (const { copies } of layout!.locations) expect(copies[0]!.host).not.toBe('worker-0');
  }));

test('a hand-over goes on under a new master', () =>
  play({ ...BUSY, settings: ONE_COPY }, async (stage) => {
    const { cluster, world, commitAll, check } = stage;
    await commitAll();
    const stopped = drainAll(stage, cluster.machines.slice(0, 1), 'FOR_GOOD');
    await world.sleep(100);
    expect(states(stage)).toContain('decommissioning');
    cluster.masterProcess.kill();
    await world.sleep(3000);
    await cluster.startMaster();
    await stopped;
    expect(states(stage)).toEqual(['active', 'active']);
    await check();
  }));

test('with the tier on, the last worker can be decommissioned', () =>
  play({ tier: true, workers: 1 }, async ({ cluster, world, client, commitAll, check }) => {
    await commitAll();
    await client.master.call('Decommission', { worker: 'worker-0' });
    await world.until('the worker to exit', () => !cluster.machines[0]!.daemon, 5000);
    await cluster.addWorker();
    await check();
  }));

test('the last worker uploads its copy before it leaves, though it has restarted and its peer is away', () =>
  play({ tier: true }, async (stage) => {
    const { cluster, world, commitAll, check } = stage;
    const [last, peer] = cluster.machines as [Machine, Machine];
    await commitAll();
    peer.process.kill();
    await cluster.stopWorker(last);
    await cluster.startWorker(last);
    await world.sleep(2000);
    await check();
    await cluster.drainWorker(last, 'FOR_GOOD');
    await cluster.addWorker();
    expect(await stage.lostMaps()).toEqual([]);
  }));

test('a hung upload does not keep data from a worker that has room', () =>
  play({ tier: true, workers: 1, settings: ONE_COPY }, async (stage) => {
    const { cluster, world, bucket, commitAll } = stage;
    await commitAll();
    await world.sleep(1000);
    bucket.hung = true;
    const left = cluster.drainWorker(cluster.machines[0]!, 'FOR_GOOD');
    await world.sleep(2000);
    await cluster.addWorker();
    await left;
    bucket.hung = false;
    expect(await stage.lostMaps()).toEqual([]);
  }));

test('after one failed move, a store that refuses writes does not keep data from a worker that has room', () =>
  play({ tier: true, settings: ONE_COPY }, async (stage) => {
    const { cluster, world, bucket, commitAll, holders } = stage;
    await commitAll();
    await world.sleep(1000);
    bucket.readOnly = true;
    const [holder] = await holders();
    const target = cluster.machines.find((one) => one !== holder)!;
    await cluster.stopWorker(target);
    await cluster.startWorker(target);
    target.volumes[0]!.writeDelayMs = 1000;
    const left = cluster.drainWorker(holder, 'FOR_GOOD');
    await world.sleep(400);
    target.process.kill();
    await cluster.addWorker();
    await left;
    expect(await stage.lostMaps()).toEqual([]);
  }));

test('a repair that is under way goes at full speed once its only source is leaving', () =>
  play({ workers: 3, records: 2000, settings: { 'worker.repair.rate': 500 } }, async (stage) => {
    const { cluster, world, commitAll, holders } = stage;
    await commitAll();
    const [first, second] = await holders();
    first.process.kill();
    await world.sleep(125_000);
    await cluster.drainWorker(second, 'FOR_GOOD');
    expect(await stage.lostMaps()).toEqual([]);
  }));

test('a worker with many small shuffles gets them into a store that takes 200 ms for a request', () =>
  play(
    { tier: true, workers: 1, settings: ONE_COPY },
    async (stage) => {
      const { cluster, bucket, application, outputs } = stage;
      for (let count = 0; count < 600; count++)
        await commitMap(
          await application.createShuffle({ maps: 1, partitions: 1 }),
          0,
          outputs[0]!.slice(0, 2),
        );
      bucket.delayMs = 200;
      await cluster.drainWorker(cluster.machines[0]!, 'FOR_GOOD');
      expect(bucket.keys()).toHaveLength(601);
    },
    1,
  ));

test('what a copy that was away has beyond an object is merged with it', () =>
  play({ tier: true }, async (stage) => {
    const { cluster, world, commit, check } = stage;
    const [last, peer] = cluster.machines as [Machine, Machine];
    await commit(0);
    await stage.shuffle.sync();
    await commit(1);
    await cluster.stopWorker(peer);
    last.process.kill();
    await cluster.startWorker(last);
    await cluster.drainWorker(last, 'FOR_GOOD');
    expect(stage.bucket.keys()).toHaveLength(1);
    await cluster.startWorker(peer);
    await world.sleep(3000);
    await cluster.drainWorker(peer, 'FOR_GOOD');
    await cluster.addWorker();
    await check();
  }));
