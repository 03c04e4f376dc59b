// Faults that only some parties see, and parties that stop without failing.
import { expect, test } from 'vitest';
import { FrameType } from '#common/data/frame';
import { commitMap, readAndCheck, writeAll } from '../job.ts';
import { ONE_COPY, play } from './stage.ts';

const PEERS = /worker worker-\d:\d+ cannot reach worker worker-\d/;
const CLIENT = /a client cannot reach worker worker-0/;

test('two workers that cannot reach each other take one copy each, say so, and mend it afterwards', () =>
  play({ partitions: 8 }, async ({ cluster, world, client, locations, events, timed, commitAll, check }) => {
    const heal = cluster.wires.cut('worker-0', 'worker-1');
    expect(await timed(commitAll)).toBeLessThan(15_000);
    await check();
    await world.sleep(60_000);
    expect((await locations()).length).toBeLessThanOrEqual(3 * 8);
    expect(await events(PEERS)).toHaveLength(2);
    const { problems } = await client.master.call('GetOverview', {});
    expect(problems.filter(({ message }) => message.includes('cannot reach'))).toHaveLength(2);

    heal();
    await world.until('the second copies', () => cluster.healed(), 40_000);
    cluster.machines[0]!.process.kill();
    await check();
  }));

test('a link that works one way carries both copies that way', () =>
  play(
    { partitions: 8 },
    async ({ cluster, world, application, outputs, events, timed, commitAll, check }) => {
      cluster.wires.cutOneWay('worker-0', 'worker-1');
      expect(await timed(commitAll)).toBeLessThan(8000);
      const later = await application.createShuffle({ maps: 1, partitions: 8 });
      expect(await timed(() => commitMap(later, 0, outputs[0]!))).toBeLessThan(500);
      await world.sleep(3000);
      expect(await events(PEERS)).toHaveLength(1);
      cluster.machines[1]!.process.kill();
      await check();
      await readAndCheck(later, outputs.slice(0, 1));
    },
  ));

test('a worker that no other reaches is left out, and other jobs never wait for it', () =>
  play({ workers: 3, partitions: 12 }, async ({ cluster, outputs, timed, commitAll }) => {
    for (const peer of ['worker-1', 'worker-2']) cluster.wires.cut('worker-0', peer);
    expect(await timed(commitAll)).toBeLessThan(15_000);
    const other = await (await cluster.client('other').connect()).createShuffle({ maps: 1, partitions: 12 });
    expect(await timed(() => commitMap(other, 0, outputs[0]!))).toBeLessThan(500);
    cluster.machines[1]!.process.kill();
    await readAndCheck(other, outputs.slice(0, 1));
  }));

test('a worker that is dead is not reported as cut off', () =>
  play({ workers: 3, partitions: 12 }, async ({ cluster, world, events, commitAll, check }) => {
    cluster.machines[0]!.process.freeze();
    await commitAll();
    cluster.machines[0]!.process.thaw();
    await world.sleep(2000);
    await check();
    await world.sleep(20_000);
    expect(await events(/cannot reach/)).toEqual([]);
  }));

test('a writer that alone cannot reach a worker is reported, once', () =>
  play({ workers: 3, partitions: 12 }, async ({ cluster, world, events, commitAll }) => {
    cluster.wires.cut('client', 'worker-0');
    await commitAll();
    await world.sleep(10_000);
    expect(await events(CLIENT)).toHaveLength(1);
  }));

test("so is a reader, as an event of the reader's job", () =>
  play({ partitions: 8 }, async ({ cluster, client, world, commitAll, check }) => {
    await commitAll();
    cluster.wires.cut('client', 'worker-0');
    await check();
    await world.sleep(3000);
    const { applications } = await client.master.call('ListApplications', {});
    const { events } = await client.master.call('ListEvents', { search: 'a client cannot reach' });
    expect(events).toMatchObject([
      { message: expect.stringMatching(CLIENT), applicationKey: applications[0]!.key },
    ]);
  }));

test('writers that are each refused by a different worker take turns, with no storm of revives', () =>
  play({ records: 600 }, async ({ cluster, world, shuffle, outputs, locations, check }) => {
    cluster.data.tap = (_, from) => {
      if (['left>worker-0', 'right>worker-1'].includes(from.route)) cluster.wires.reset(from);
    };
    const run = async (host: string, map: number) => {
      const writer = (await cluster.client(host).open(shuffle.handle)).writer(map);
      await writeAll(writer, outputs[map]!, () => world.sleep(50));
      await writer.commit();
    };
    await Promise.all([run('left', 0), run('right', 1)]);
    expect((await locations()).length).toBeLessThan(30);
    await check();
  }));

test.each([4, 100])('a read beside %i stalled readers takes under 3 s', (count) =>
  play(
    { workers: 1, records: 800, settings: ONE_COPY },
    async ({ cluster, world, shuffle, timed, commitAll, check }) => {
      await commitAll();
      let stalled = 0;
      for (let index = 0; index < count; index++) {
        const { open, process } = cluster.client(`reader-${index}`);
        const batches = (await open(shuffle.handle)).read(0)[Symbol.asyncIterator]();
        void batches.next().then(() => (process.freeze(), stalled++));
      }
      await world.until('the readers to stall', () => stalled === count, 20_000);
      expect(await timed(check)).toBeLessThan(3000);
    },
    1,
  ),
);

test('writers that stall within a push do not keep others out of the pool', () =>
  play(
    { workers: 1, maps: 13, records: 200, settings: ONE_COPY },
    async ({ cluster, world, shuffle, outputs, timed, commit }) => {
      const send = cluster.wires.send.bind(cluster.wires);
      cluster.wires.send = (from, item) => {
        const cut =
          from.process.host === 'stalled' &&
          item.length > 900 &&
          (item as Buffer).readUInt32LE(0) === FrameType.push;
        send(from, cut ? (item as Buffer).subarray(0, 200) : item);
        if (cut) from.process.freeze();
      };
      for (let map = 1; map <= 12; map++)
        commitMap(await cluster.client('stalled').open(shuffle.handle), map, outputs[map]!).catch(
          () => undefined,
        );
      await world.sleep(200);
      expect(await timed(() => commit(0))).toBeLessThan(5000);
    },
    1,
  ));

test('a client that is paused for longer than every deadline blames nobody', () =>
  play(
    { records: 400 },
    async ({ cluster, world, shuffle, outputs, events }) => {
      const { process, open } = cluster.client('paused');
      const own = await open(shuffle.handle);
      const job = async () => {
        await Promise.all(outputs.map((output, map) => commitMap(own, map, output)));
        await readAndCheck(own, outputs);
      };
      const running = job();
      for (let pauses = 0; pauses < 8; pauses++) {
        await world.sleep(world.dice.between(1, 30));
        process.freeze();
        await world.sleep(300_000);
        process.thaw();
      }
      await running;
      expect(await events(/cannot reach/)).toEqual([]);
    },
    4,
  ));
