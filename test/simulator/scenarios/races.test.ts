import { expect, test } from 'vitest';
import { commitMap, makeOutput, readAndCheck, writeAll } from '../job.ts';
import { ONE_COPY, play } from './stage.ts';

const NEVER_FLUSHED = { 'worker.flush.maxAge': 3600_000, 'worker.flush.queue.capacity': 256 };

test.each([0, 1])('copy %i is killed and is back within seconds, and a minute later the other dies', (copy) =>
  play({ settings: NEVER_FLUSHED }, async ({ cluster, world, holders, commitAll, check }) => {
    await commitAll();
    const machines = await holders();
    machines[copy]!.process.kill();
    await world.sleep(3000);
    await cluster.startWorker(machines[copy]!);
    await world.sleep(60_000);
    machines[1 - copy]!.process.kill();
    await check();
  }),
);

test('a reader with an old list of locations finds what a writer revived and committed', () =>
  play({ workers: 3 }, async ({ cluster, shuffle, outputs, holders, locations, commit }) => {
    await commit(0);
    const reader = await cluster.client('reader').open(shuffle.handle);
    const reading = readAndCheck(reader, outputs);
    (await holders())[0].process.kill();
    await commit(1);
    expect((await locations()).map(({ epoch }) => epoch)).toEqual([1, 2]);
    await reading;
  }));

test('a reader follows a copy that moves in the middle of its read', () =>
  play({ records: 300, settings: ONE_COPY }, async ({ world, client, holders, commitAll, check }) => {
    await commitAll();
    const [holder] = await holders();
    const pause = async () => {
      if (!holder.process.alive) return;
      await client.master.call('Decommission', { worker: holder.host });
      await world.until('the exit', () => !holder.process.alive);
    };
    await check({ pause });
    expect(holder.process.alive).toBe(false);
  }));

test('a reader that is cut off from healthy workers has no winner declared lost', () =>
  play({}, async ({ cluster, world, shuffle, outputs, commitAll, check }) => {
    await commitAll();
    const reader = await cluster.client('reader').open(shuffle.handle);
    for (const { host } of cluster.machines) cluster.wires.cut(host, 'reader');
    const started = world.now;
    await expect(readAndCheck(reader, outputs)).rejects.toMatchObject({
      code: 'UNAVAILABLE',
      retryable: true,
    });
    expect(world.now - started).toBeGreaterThan(120_000);
    expect(world.now - started).toBeLessThan(180_000);
    expect(await shuffle.status()).toMatchObject({ pending: [], generation: 0 });
    await check();
  }));

test('busy replies between pipelined pushes reorder nothing', () =>
  play(
    {
      maps: 3,
      records: 150,
      settings: { 'worker.flush.queue.capacity': 3, 'merge.push.data.threshold': 1024 },
    },
    async ({ cluster, metric, locations, commitAll, check }) => {
      for (const { volumes } of cluster.machines) volumes[0]!.writeDelayMs = 900;
      await commitAll();
      const refusals = (reason: string) =>
        Promise.all(cluster.machines.map((one) => metric(one, 'push_refusals_total', { reason })));
      expect(Math.max(...(await refusals('busy')))).toBeGreaterThan(0);
      expect(Math.max(...(await refusals('gap')))).toBeGreaterThan(0);
      expect(await locations()).toHaveLength(1);
      await check();
    },
  ));

test('a stale writer is refused by a copy that is being moved', () =>
  play(
    { records: 100, settings: { ...ONE_COPY, 'worker.repair.rate': 2000 } },
    async ({ cluster, world, client, shuffle, outputs, holders, metric, commit, check }) => {
      const stale = await cluster.client('stale').open(shuffle.handle);
      await commit(0);
      const [holder] = await holders();
      await client.master.call('Decommission', { worker: holder.host });
      await world.sleep(2000);
      await commitMap(stale, 1, outputs[1]!);
      expect(holder.process.alive).toBe(true);
      expect(await metric(holder, 'push_refusals_total', { reason: 'closed' })).toBeGreaterThan(0);
      await world.until('the exit', () => !holder.process.alive);
      await check();
    },
  ));

test('a copy is not moved onto a worker that has itself begun to leave', () =>
  play(
    { records: 100, settings: { ...ONE_COPY, 'worker.repair.rate': 50_000 } },
    async ({ cluster, world, client, holders, commitAll, check }) => {
      await commitAll();
      const [holder] = await holders();
      const target = cluster.machines.find((one) => one !== holder)!;
      cluster.wires.latencyMs = 100;
      await client.master.call('Decommission', { worker: holder.host });
      await world.sleep(world.dice.between(1000, 4500));
      await Promise.all([
        cluster.addWorker(),
        client.master.call('Decommission', { worker: target.host }).catch(() => {}),
      ]);
      await world.until('the exit', () => !holder.process.alive);
      await check();
    },
    20,
  ));

test('a report of loss that arrives after the rerun has won changes nothing', () =>
  play(
    { maps: 1, partitions: 1, records: 200, settings: { ...ONE_COPY, ...NEVER_FLUSHED } },
    async ({ cluster, shuffle, outputs, holders, commit, check }) => {
      await commit(0);
      const [holder] = await holders();
      const late = await cluster.client('late').open(shuffle.handle);
      let rerun: Promise<unknown> | undefined;
      const loseAndRerun = async () => {
        holder.process.kill();
        await cluster.startWorker(holder);
        expect(await shuffle.verify()).toEqual([0]);
        expect(await commit(0)).toEqual({ won: true });
      };
      const reading = readAndCheck(late, outputs, { pause: () => (rerun ??= loseAndRerun()) });
      await expect(reading).rejects.toMatchObject({
        code: 'UNAVAILABLE',
        message: expect.stringContaining('replaced'),
      });
      expect(await late.verify()).toEqual([]);
      expect(await shuffle.status()).toMatchObject({ pending: [], generation: 0 });
      await check();
    },
  ));

test('a read fails if a map that it has finished with is replaced by different output', () =>
  play(
    { maps: 1, settings: ONE_COPY, records: 5 },
    async ({ cluster, world, shuffle, outputs, holders, commit }) => {
      await commit(0);
      const [holder] = await holders();
      const reader = await cluster.client('reader').open(shuffle.handle);
      let rerun: Promise<unknown> | undefined;
      const loseAndChange = async () => {
        holder.process.kill();
        await cluster.startWorker(holder);
        await shuffle.verify();
        const writer = shuffle.writer(0);
        await writeAll(writer, makeOutput(world.dice, 1, 5));
        await expect(writer.commit()).rejects.toMatchObject({ code: 'OUTPUT_CHANGED' });
        await writer.commit({ allowChange: true });
      };
      const reading = readAndCheck(reader, outputs, { pause: () => (rerun ??= loseAndChange()) });
      await expect(reading).rejects.toThrow('replaced by different output');
      expect((await shuffle.status()).generation).toBe(1);
    },
  ));

test('records that span batches and epochs are put together one at a time', () =>
  play(
    { maps: 16, records: 0, settings: { 'worker.location.maxSize': 60_000, 'push.data.maxReqsInFlight': 1 } },
    async ({ world, shuffle, locations }) => {
      const outputs = Array.from({ length: 16 }, () => [[0, world.dice.bytes(30_000)] as const]);
      await Promise.all(outputs.map((output, map) => commitMap(shuffle, map, output)));
      expect((await locations()).length).toBeGreaterThan(2);
      await readAndCheck(shuffle, outputs);
    },
  ));
