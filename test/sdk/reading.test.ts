import type { Shuffle } from 'shoal';
import { describe, expect, it } from 'vitest';
import { seededBytes } from '#client/jobs/random-bytes';
import { expectFailure, expectRows, readTexts, sharedCluster, writeMap, type Row } from './fixture.ts';

const cluster = sharedCluster();

/** Three maps and four partitions, where map 1 writes "c1" to partition 2. */
async function grid(): Promise<Shuffle> {
  const shuffle = await cluster.createShuffle({ maps: 3, partitions: 4 });
  for (const map of [0, 1, 2]) {
    await writeMap(
      shuffle,
      map,
      [...'abcd'].map((letter, partition) => [partition, `${letter}${map}`]),
    );
  }
  return shuffle;
}

describe('a span many chunks long', () => {
  const small = sharedCluster({ workers: 1, config: { 'rss.worker.fetch.chunk.size': '4k' } });

  it.each([
    ['every partition', (partition: number) => partition],
    ['the first few', (partition: number) => partition % 3],
    ['a few far apart', (partition: number) => partition - (partition % 170)],
  ])('is read whole from many flushes, with records in %s', async (_, place) => {
    const shuffle = await small.createShuffle(
      { maps: 12, partitions: 400 },
      { 'push.data.replicate': false },
    );
    const random = seededBytes(1);
    const maps = Array.from({ length: 12 }, () =>
      Array.from({ length: 400 }, (_, partition): Row => [place(partition), random(200)]),
    );
    for (const [map, rows] of maps.entries()) {
      await writeMap(shuffle, map, rows);
      if (map < 11) await shuffle.sync();
    }
    await expectRows(shuffle, maps);
  });
});

describe('what a read selects', () => {
  it('is a partition or a span', async () => {
    const shuffle = await grid();
    expect(await readTexts(shuffle, 3)).toEqual(['d0', 'd1', 'd2']);
    expect(await readTexts(shuffle, { from: 1, to: 3 })).toEqual(['b0', 'b1', 'b2', 'c0', 'c1', 'c2']);
    expect(await readTexts(shuffle, { from: 4, to: 4 })).toEqual([]);
  });

  it('is narrowed by a slice of maps', async () => {
    const shuffle = await grid();
    expect(await readTexts(shuffle, { from: 0, to: 2 }, { maps: { from: 1, to: 3 } })).toEqual([
      'a1',
      'a2',
      'b1',
      'b2',
    ]);
    expect(await readTexts(shuffle, 0, { maps: { from: 2, to: 2 } })).toEqual([]);
  });

  it('is the same after sync() has put it on disk', async () => {
    const shuffle = await grid();
    const before = await readTexts(shuffle);
    await shuffle.sync();
    expect(await readTexts(shuffle)).toEqual(before);
    expect(await readTexts(shuffle, 2, { maps: { from: 1, to: 2 } })).toEqual(['c1']);
    expect(await shuffle.verify()).toEqual([]);
    expect(await shuffle.sizes()).toEqual([6, 6, 6, 6]);
  });
});

describe('waiting for maps', () => {
  it('lasts until the last map commits', async () => {
    const shuffle = await cluster.createShuffle({ maps: 2, partitions: 1 });
    const read = readTexts(shuffle, 0, { waitMs: Infinity });
    await writeMap(shuffle, 1, [[0, 'second']]);
    expect(await shuffle.status()).toEqual({ maps: 2, committed: 1, pending: [0], generation: 0 });
    await writeMap(shuffle, 0, [[0, 'first']]);
    expect(await read).toEqual(['first', 'second']);
  });

  it('lasts until an open shuffle is sealed', async () => {
    const shuffle = await cluster.createShuffle({ partitions: 1 });
    const read = readTexts(shuffle);
    await writeMap(shuffle, 0, [[0, 'first']]);
    await expectFailure(() => readTexts(shuffle, 0, { waitMs: 0 }), 'MAPS_PENDING', /seal/);
    await writeMap(shuffle, 1, [[0, 'second']]);
    expect(await shuffle.status()).toMatchObject({ maps: undefined, committed: 2 });
    await shuffle.seal({ maps: 2 });
    await shuffle.seal({ maps: 2 });
    expect(await read).toEqual(['first', 'second']);
    await expectFailure(() => shuffle.seal({ maps: 3 }), 'CONFLICT');
  });

  it('ends after waitMs or rss.stage.end.timeout, naming the missing maps', async () => {
    const shuffle = await cluster.createShuffle(
      { maps: 3, partitions: 1 },
      { 'rss.stage.end.timeout': '50ms' },
    );
    await writeMap(shuffle, 0, [[0, 'only']]);
    await expectFailure(() => readTexts(shuffle, 0, { waitMs: 0 }), 'MAPS_PENDING', /maps 1, 2/);
    await expect(readTexts(shuffle, 0)).rejects.toMatchObject({ code: 'MAPS_PENDING', retryable: true });
  });

  it('is only for the maps of a slice', async () => {
    const shuffle = await cluster.createShuffle({ maps: 2, partitions: 1 });
    await writeMap(shuffle, 1, [[0, 'early']]);
    expect(await readTexts(shuffle, 0, { maps: { from: 1, to: 2 }, waitMs: 0 })).toEqual(['early']);
  });

  it.each([
    ['its signal', 'ABORTED', (_: Shuffle, controller: AbortController) => controller.abort()],
    ['close()', 'CLOSED', (shuffle: Shuffle) => shuffle.close()],
    ['delete()', 'NOT_FOUND', (shuffle: Shuffle) => shuffle.delete()],
  ] as const)('is ended by %s', async (_, code, end) => {
    const shuffle = await cluster.createShuffle({ maps: 1, partitions: 1 });
    const controller = new AbortController();
    const failed = expectFailure(
      () => readTexts(shuffle, 0, { waitMs: Infinity, signal: controller.signal }),
      code,
    );
    await shuffle.status();
    await end(shuffle, controller);
    await failed;
  });
});

describe('a read that stops early', () => {
  it('throws if aborted, and leaves the attachment usable either way', async () => {
    const shuffle = await cluster.createShuffle({ maps: 1, partitions: 4 });
    const random = seededBytes(1);
    const rows = Array.from({ length: 1000 }, (_, index): Row => [index % 4, random(16_384)]);
    await writeMap(shuffle, 0, rows);

    for await (const batch of shuffle.read({ from: 0, to: 4 })) if (batch.partition === 1) break;
    const controller = new AbortController();
    const abortMidway = async (): Promise<void> => {
      for await (const batch of shuffle.read({ from: 0, to: 4 }, { signal: controller.signal })) {
        if (batch.partition === 1) controller.abort();
      }
    };
    await expectFailure(abortMidway, 'ABORTED');
    await expectRows(shuffle, [rows]);
  });
});
