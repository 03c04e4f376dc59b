import { openShuffle, type ShuffleHandle } from 'shoal';
import { describe, expect, it } from 'vitest';
import { seededBytes } from '#client/jobs/random-bytes';
import {
  closedAfterTest,
  expectRows,
  readRecords,
  readTexts,
  sharedCluster,
  writeMap,
  type Row,
} from './fixture.ts';

const KIB = 1024;
const MIB = 1024 * KIB;
const cluster = sharedCluster();

/** Sizes on both sides of a batch and of a length prefix, half of them compressible. */
function mixedRows(seed: number, partitions: number): Row[] {
  const random = seededBytes(seed);
  const edges = [
    0,
    1,
    127,
    128,
    16_383,
    16_384,
    64 * KIB - 4,
    64 * KIB - 1,
    64 * KIB,
    64 * KIB + 1,
    0,
    300 * KIB,
  ];
  const sizes = [...random(1500), ...edges, ...random(1500), ...edges.toReversed()];
  return sizes.map((size, index) => [
    random(2).readUInt16LE() % partitions,
    index % 2 === 0 ? random(size) : Buffer.alloc(size, `${seed} ${index}`),
  ]);
}

describe.each(['hash', 'sort', 'auto'])('the %s writer', (mode) => {
  it.each([
    ['lz4', true],
    ['none', true],
    ['lz4', false],
  ])('round-trips records with codec %s and replication %s', async (codec, replicate) => {
    const config = {
      'rss.shuffle.writer.mode': mode,
      'rss.compression.codec': codec,
      'rss.push.data.replicate': replicate,
    };
    const shuffle = await cluster.createShuffle({ maps: 3, partitions: 7 }, config);
    const maps = [1, 2, 3].map((seed) => mixedRows(seed, 7));
    await Promise.all(maps.map((rows, map) => writeMap(shuffle, map, rows)));
    await expectRows(shuffle, maps);
  });

  it('round-trips more than its memory, over more partitions than it has buffers', async () => {
    const config = { 'rss.shuffle.writer.mode': mode, 'rss.push.memory': '1m' };
    const shuffle = await cluster.createShuffle({ maps: 1, partitions: 500 }, config);
    const rows = [1, 2, 3].flatMap((seed) => mixedRows(seed, 500));
    await writeMap(shuffle, 0, rows);
    await expectRows(shuffle, [rows]);
  });

  it('copies a record, so the caller may reuse its buffer', async () => {
    const shuffle = await cluster.createShuffle(
      { maps: 1, partitions: 1 },
      { 'rss.shuffle.writer.mode': mode },
    );
    const writer = shuffle.writer(0);
    const sizes = [10, 3 * MIB, 10];
    for (const size of sizes) {
      const record = Buffer.alloc(size, 1);
      const hasRoom = writer.write(0, record);
      record.fill(2);
      if (!hasRoom) await writer.drain();
    }
    await writer.commit();
    await expectRows(shuffle, [sizes.map((size) => [0, Buffer.alloc(size, 1)])]);
  });
});

describe('records', () => {
  it('may be 256 MiB, which is more than the memory of the writer or the worker', async () => {
    const shuffle = await cluster.createShuffle({ maps: 1, partitions: 2 });
    const rows: Row[] = [
      [1, 'before'],
      [1, Buffer.alloc(256 * MIB, seededBytes(1)(MIB + 1))],
      [1, 'after'],
    ];
    await writeMap(shuffle, 0, rows);
    await expectRows(shuffle, [rows]);
    await shuffle.delete();
  });

  it('may all be empty', async () => {
    const shuffle = await cluster.createShuffle({ maps: 1, partitions: 1 });
    const rows = Array<Row>(100_000).fill([0, new Uint8Array(0)]);
    await writeMap(shuffle, 0, rows);
    await expectRows(shuffle, [rows]);
    expect(await shuffle.sizes()).toEqual([0]);
  });

  it('are plain Uint8Arrays, whose slice() is a copy', async () => {
    const shuffle = await cluster.createShuffle({ maps: 1, partitions: 1 });
    await writeMap(shuffle, 0, [
      [0, 'small'],
      [0, Buffer.alloc(MIB)],
    ]);
    expect((await readRecords(shuffle)).map(({ bytes }) => bytes.constructor)).toEqual([
      Uint8Array,
      Uint8Array,
    ]);
  });

  it('are read with the codec of the shuffle, whatever the attachment prefers', async () => {
    const shuffle = await cluster.createShuffle(
      { maps: 1, partitions: 3 },
      { 'rss.compression.codec': 'lz4' },
    );
    const handle = JSON.parse(JSON.stringify(shuffle.handle)) as ShuffleHandle;
    const other = closedAfterTest(await openShuffle(handle, { config: { 'rss.compression.codec': 'none' } }));
    const rows = mixedRows(1, 3);
    await writeMap(shuffle, 0, rows);
    await expectRows(other, [rows]);
  });
});

describe('shapes', () => {
  it('takes empty maps and empty partitions', async () => {
    const shuffle = await cluster.createShuffle({ maps: 3, partitions: 4 });
    await Promise.all([
      writeMap(shuffle, 0, []),
      writeMap(shuffle, 1, [[2, 'only']]),
      writeMap(shuffle, 2, []),
    ]);
    const partitions = await Promise.all([0, 1, 2, 3].map((partition) => readTexts(shuffle, partition)));
    expect(partitions).toEqual([[], [], ['only'], []]);
  });

  it('takes a shuffle with no maps', async () => {
    const shuffle = await cluster.createShuffle({ maps: 0, partitions: 2 });
    expect(await readTexts(shuffle)).toEqual([]);
    expect(await shuffle.sizes()).toEqual([0, 0]);
    expect(await shuffle.status()).toEqual({ maps: 0, committed: 0, pending: [], generation: 0 });
  });

  it('takes 1,000,000 partitions', async () => {
    const shuffle = await cluster.createShuffle({ maps: 1, partitions: 1_000_000 });
    const rows = Array.from({ length: 1000 }, (_, n): Row => [999_999 - n * 1001, `record ${n}`]);
    await writeMap(shuffle, 0, rows);
    await expectRows(shuffle, [rows]);
    const sizes = await shuffle.sizes();
    expect([sizes.length, sizes[999_998], sizes[999_999]]).toEqual([1_000_000, 0, 'record 0'.length]);
  });

  it('takes 1,000,000 maps', async () => {
    const shuffle = await cluster.createShuffle({ maps: 1_000_000, partitions: 1 });
    await writeMap(shuffle, 999_999, [[0, 'last']]);
    expect(await readTexts(shuffle, 0, { maps: { from: 999_999, to: 1_000_000 } })).toEqual(['last']);
    expect((await shuffle.status()).pending.length).toBe(999_999);
  });
});
