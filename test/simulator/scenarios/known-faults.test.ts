// Faults that users of other shuffle services have met. Offsets past 4 GiB are tested with real files.
import { expect, test } from 'vitest';
import { BATCH_HEADER_BYTES } from '#common/protocol/batch';
import { makeOutput, readAndCheck, writeAll } from '../job.ts';
import { ONE_COPY, play } from './stage.ts';

test('a push that is acknowledged as its location closes is in the copy that replaces it', () =>
  play(
    { workers: 1, records: 100, settings: ONE_COPY },
    async ({ cluster, world, client, shuffle, outputs, commit, check }) => {
      await cluster.addWorker();
      await commit(0);
      cluster.wires.latencyMs = 15;
      const writer = shuffle.writer(1);
      await client.master.call('Decommission', { worker: 'worker-0' });
      await writeAll(writer, outputs[1]!, () => world.sleep(10));
      await writer.commit();
      await world.until('the exit', () => !cluster.machines[0]!.process.alive);
      await check();
    },
    20,
  ));

test('acknowledged batches whose flush fails are kept, served and moved', () =>
  play({ settings: ONE_COPY }, async ({ cluster, world, holders, commitAll, check }) => {
    await commitAll();
    const [holder] = await holders();
    holder.volumes[0]!.outOfSpace = true;
    await world.sleep(40_000);
    expect((await holders())[0]).not.toBe(holder);
    await cluster.stopWorker(holder);
    await check();
  }));

test('a map does not commit while a resent batch is unacknowledged', () =>
  play({ workers: 3, maps: 1 }, async ({ cluster, world, shuffle, onPush, commit, check }) => {
    let failing = true;
    onPush((_, from) => failing && cluster.wires.reset(from));
    const committing = commit(0);
    await world.sleep(20_000);
    expect((await shuffle.status()).committed).toBe(0);
    failing = false;
    expect(await committing).toEqual({ won: true });
    await check();
  }));

test('a send that fails in the background is heard by write, drain and commit', () =>
  play({ maps: 1 }, async ({ cluster, world, shuffle, outputs }) => {
    const writer = shuffle.writer(0);
    await (await cluster.client('other').open(shuffle.handle)).delete();
    await world.sleep(100);
    await writeAll(writer, outputs[0]!);
    await world.sleep(1000);
    await expect(writer.drain()).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await expect(writer.commit()).rejects.toMatchObject({ code: 'NOT_FOUND' });
    expect(() => writer.write(0, Buffer.alloc(1))).toThrow('was deleted');
  }));

test('a writer that no worker answers fails at its deadline, and says why', () =>
  play({ maps: 1 }, async ({ cluster, commit }) => {
    for (const { host } of cluster.machines) cluster.wires.cut(host, 'client');
    await expect(commit(0)).rejects.toThrow(
      /in 240 s \(rss.limit.inflight.timeout\): worker worker-\d:\d+: silent/,
    );
  }));

test('requests that fail twice over, by a reset and a kill, are settled once', () =>
  play({ workers: 3, maps: 1, partitions: 6, records: 200 }, async ({ cluster, onPush, commit, check }) => {
    let pushes = 0;
    onPush((_, from) => {
      if (++pushes !== 2) return;
      cluster.wires.reset(from);
      from.peer.process.kill();
    });
    expect(await commit(0)).toEqual({ won: true });
    await check();
  }));

test('no damage to any byte of a batch header reads as the end of the data', async () => {
  for (let offset = 0; offset < BATCH_HEADER_BYTES; offset++) {
    await play(
      { workers: 1, maps: 1, records: 10, settings: ONE_COPY },
      async ({ cluster, shuffle, commit, check }) => {
        await commit(0);
        await shuffle.sync();
        const bytes = cluster.machines[0]!.volumes[0]!.segments()[0]!.bytes!;
        const firstBatch = 28 + bytes.readUInt32LE(8) + bytes.readUInt32LE(12);
        bytes[firstBatch + offset] = bytes[firstBatch + offset] === 0 ? 0xff : 0;
        await expect(check()).rejects.toMatchObject({ code: 'DATA_LOST', maps: [0] });
      },
      1,
    );
  }
});

test('copies that are damaged in different places add up, and heal', () =>
  play({ maps: 3, records: 60 }, async ({ cluster, world, shuffle, holders, commitAll, check }) => {
    await commitAll();
    await shuffle.sync();
    const [first, second] = await holders();
    for (const [index, { volumes }] of [first, second].entries()) {
      const bytes = volumes[0]!.segments().at(-1)!.bytes!;
      const dataAt = 28 + bytes.readUInt32LE(8) + bytes.readUInt32LE(12);
      bytes[dataAt + 60 + index * 4000]! ^= 1;
    }
    await check();
    await world.sleep(5000);
    await world.until('healing', () => cluster.healed());
    first.process.kill();
    await check();
  }));

test('failing over to a copy that holds nothing for the partition ends the read', () =>
  play({ maps: 1, partitions: 1, records: 0 }, async ({ holders, timed, commit, check }) => {
    await commit(0);
    (await holders())[0].process.kill();
    expect(await timed(check)).toBeLessThan(2000);
  }));

test('failing over to a copy that has lost everything ends in an error, not a hang or an empty read', () =>
  play({ maps: 1 }, async ({ cluster, holders, commit, check }) => {
    await commit(0);
    const [first, second] = await holders();
    first.process.kill();
    second.process.kill();
    await cluster.startWorker(second);
    await expect(check()).rejects.toMatchObject({ code: 'DATA_LOST', maps: [0] });
  }));

test('late pushes of a losing attempt disturb no read, free their pool, and revive no deleted shuffle', () =>
  play({ records: 10 }, async ({ cluster, world, shuffle, commitAll, check }) => {
    const pooled = () =>
      cluster.machines.flatMap((one) => cluster.reports(one).map((store) => store.poolUsedBytes));
    const straggler = await cluster.client('straggler').open(shuffle.handle);
    const [loser, later] = [straggler.writer(0), straggler.writer(1)];
    await commitAll();
    const winnersOnly = pooled();
    await Promise.all([writeAll(loser, makeOutput(world.dice, 1, 10)), check()]);
    expect(await loser.commit()).toEqual({ won: false });
    await world.sleep(100);
    expect(pooled()).toEqual(winnersOnly);
    await check();

    await shuffle.delete();
    await writeAll(later, makeOutput(world.dice, 1, 10));
    await expect(later.commit()).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await world.sleep(40_000);
    expect(cluster.master.status().shuffles).toBe(0);
    expect(pooled()).toEqual([0, 0]);
    expect(cluster.machines.flatMap(({ volumes }) => volumes[0]!.shuffleFiles())).toEqual([]);
  }));

test('a map slice gives the same records from either copy, and across a failover', () =>
  play({ maps: 6, partitions: 2, records: 80 }, async ({ holders, commitAll, check }) => {
    await commitAll();
    const maps = { from: 2, to: 5 };
    await check({ maps });
    const [first] = await holders();
    await check({ maps, pause: () => void first.process.kill() });
    await check({ maps });
  }));

test('the expiry sweep spares applications that arrive, or come back, around it', () =>
  play({}, async ({ cluster, world }) => {
    cluster.storeDelayMs = 200;
    const client = cluster.client('many');
    const kept = await Promise.all(
      Array.from({ length: 40 }, async (_, index) => {
        const options = { id: `app-${index}`, ttlMs: 4000 };
        await (await client.connect(options)).close();
        await world.sleep(4000 + index * 50);
        return client.connect(options);
      }),
    );
    await world.sleep(20_000);
    const expired = cluster.log.filter((line) => line.includes('application expired')).length;
    expect(expired).toBeGreaterThan(0);
    expect(expired).toBeLessThan(40);
    for (const application of kept)
      await readAndCheck(await application.createShuffle({ maps: 0, partitions: 1 }), []);
  }));
