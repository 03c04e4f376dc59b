import { describe, expect, it } from 'vitest';
import { seededBytes } from '#client/jobs/random-bytes';
import { expectFailure, expectRows, readTexts, sharedCluster, writeMap, type Row } from './fixture.ts';

const MIB = 2 ** 20;
const ONE = { maps: 1, partitions: 1 };

// The smallest pool that a worker accepts, so every test here meets busy workers and reads from disk.
const cluster = sharedCluster({
  config: { 'rss.worker.flush.buffer.size': '64k', 'rss.worker.flush.queue.capacity': 4 },
});

describe('attempts', () => {
  it('serves only the first to commit', async () => {
    const shuffle = await cluster.createShuffle(ONE);
    const slow = shuffle.writer(0);
    slow.write(0, seededBytes(1)(MIB));
    await slow.drain();
    expect(await writeMap(shuffle, 0, [[0, 'fast']])).toEqual({ won: true });
    expect(await slow.commit()).toEqual({ won: false });
    expect(await readTexts(shuffle)).toEqual(['fast']);
    expect(await shuffle.sizes()).toEqual([4]);
  });

  it('has one winner among many that commit at once', async () => {
    const shuffle = await cluster.createShuffle(ONE);
    const names = [...'abcdefgh'];
    const outcomes = await Promise.all(names.map((name) => writeMap(shuffle, 0, [[0, name]])));
    const winners = names.filter((_, index) => outcomes[index]!.won);
    expect(winners).toHaveLength(1);
    expect(await readTexts(shuffle)).toEqual(winners);
  });

  it('gives the same outcome when a commit is repeated', async () => {
    const shuffle = await cluster.createShuffle(ONE);
    const [first, second] = [shuffle.writer(0), shuffle.writer(0)];
    const outcomes = [
      await first.commit(),
      await second.commit(),
      await first.commit(),
      await second.commit(),
    ];
    expect(outcomes.map(({ won }) => won)).toEqual([true, false, true, false]);
  });

  it.each(['abort', Symbol.asyncDispose] as const)('leaves the map pending after %s', async (end) => {
    const shuffle = await cluster.createShuffle(ONE);
    const writer = shuffle.writer(0);
    writer.write(0, seededBytes(1)(MIB));
    await writer[end]();
    await expect(writer.commit()).rejects.toThrow(/abort/);
    expect((await shuffle.status()).pending).toEqual([0]);
    await writeMap(shuffle, 0, [[0, 'retry']]);
    expect(await readTexts(shuffle)).toEqual(['retry']);
  });

  it('keeps a commit that is aborted afterwards', async () => {
    const shuffle = await cluster.createShuffle(ONE);
    const writer = shuffle.writer(0);
    writer.write(0, Buffer.from('kept'));
    await writer.commit();
    await writer.abort();
    expect(await readTexts(shuffle)).toEqual(['kept']);
  });

  it('can commit after a commit that its signal cut short', async () => {
    const shuffle = await cluster.createShuffle(ONE);
    const writer = shuffle.writer(0);
    const record = seededBytes(1)(2 * MIB);
    writer.write(0, record);
    const controller = new AbortController();
    const cutShort = writer.commit({ signal: controller.signal });
    controller.abort();
    await expectFailure(() => cutShort, 'ABORTED');
    expect(await writer.commit()).toEqual({ won: true });
    await expectRows(shuffle, [[[0, record]]]);
  });
});

describe.each(['hash', 'sort'])('back-pressure on the %s writer', (mode) => {
  const config = { 'rss.shuffle.writer.mode': mode, 'rss.push.memory': '1m' };
  const record = seededBytes(1)(1000);

  it('returns false within its memory, and after drain() takes a record larger than that', async () => {
    const shuffle = await cluster.createShuffle(ONE, config);
    const writer = shuffle.writer(0);
    const rows: Row[] = [[0, record]];
    while (writer.write(0, record) && rows.length < 5000) rows.push([0, record]);
    expect(rows.length * record.length).toBeLessThanOrEqual(MIB + record.length);
    await writer.drain();
    const large = seededBytes(2)(3 * MIB);
    expect(writer.write(0, large)).toBe(false);
    await writer.commit();
    await expectRows(shuffle, [[...rows, [0, large]]]);
  });

  it('throws at a caller that never drains', async () => {
    const shuffle = await cluster.createShuffle(ONE, config);
    await using writer = shuffle.writer(0);
    const flood = (): void => {
      for (let count = 0; count < 5000; count++) writer.write(0, record);
    };
    await expectFailure(flood, 'LIMIT_EXCEEDED', /rss\.push\.memory/);
  });
});

describe('a worker with a tiny pool', () => {
  it('takes many times its pool from eight writers at once', async () => {
    const shuffle = await cluster.createShuffle({ maps: 8, partitions: 50 });
    const maps = Array.from({ length: 8 }, (_, map) => {
      const random = seededBytes(map);
      return Array.from({ length: 100 }, (_, index): Row => [index % 50, random(4096)]);
    });
    await Promise.all(maps.map((rows, map) => writeMap(shuffle, map, rows)));
    await expectRows(shuffle, maps);
  });

  it('refuses a batch that can never fit, and names the settings', async () => {
    const shuffle = await cluster.createShuffle(ONE, { 'rss.push.data.buffer.size': '1m' });
    const write = (): Promise<unknown> => writeMap(shuffle, 0, [[0, seededBytes(1)(MIB)]]);
    await expectFailure(write, 'LIMIT_EXCEEDED', /push\.data\.buffer\.size.*flush\.queue\.capacity/);
  });
});
