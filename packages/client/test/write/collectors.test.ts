import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { BATCH_HEADER_BYTES, Codec, readBatch } from '#common/protocol/batch';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import { BatchDecoder } from '../../src/read/batch-decoder.ts';
import { lengthBytes } from '../../src/batch-payload.ts';
import { BatchMemory, type Allocation, SpareBuffers } from '../../src/write/batch-memory.ts';
import { BatchEncoder, fingerprintOf } from '../../src/write/batch-encoder.ts';
import { compressorFor } from '../../src/write/compressor.ts';
import { HashCollector } from '../../src/write/hash-collector.ts';
import { SortCollector } from '../../src/write/sort-collector.ts';
import { loadZstd } from '../../src/zstd.ts';

await loadZstd();

const PARTITIONS = [0, 1, 2, 3, 10];

type Row = [partition: number, record: string];

interface Batching {
  readonly sort: boolean;
  readonly codec: number;
  readonly batchBytes: number;
  readonly budgetBatches: number;
  /** How many batches stay unacknowledged, while the memory of older ones is used again. */
  readonly lag: number;
}

/** Writes the rows as a writer would, and decodes each batch just before its memory is released. */
function collect(rows: Row[], { sort, codec, batchBytes, budgetBatches, lag }: Batching) {
  const memory = new BatchMemory(
    new SpareBuffers(2 ** 20),
    (sort ? 4 : 1) * (BATCH_HEADER_BYTES + batchBytes),
  );
  const records = new Map(PARTITIONS.map((partition): [number, string[]] => [partition, []]));
  const counts = new Map<number, number>();
  const decoder = new BatchDecoder();
  const queue: Allocation[] = [];
  const acknowledge = (keep: number): void => {
    for (const allocation of queue.splice(0, Math.max(0, queue.length - keep))) {
      const batch = readBatch(Buffer.from(allocation.bytes))!;
      const decoded = [...(decoder.decode(batch) ?? [])].map((record) =>
        Buffer.from(record).toString('latin1'),
      );
      const number = counts.get(batch.partition) ?? 0;
      expect([batch.number, batch.records, batch.rawLength <= batchBytes]).toEqual([
        number,
        decoded.length,
        true,
      ]);
      counts.set(batch.partition, number + 1);
      records.get(batch.partition)!.push(...decoded);
      memory.release(allocation);
    }
  };

  const emit = (_: number, allocation: Allocation): void => void queue.push(allocation);
  const compressor = compressorFor(codec, { background: false, zstdLevel: 1 });
  const encoder = new BatchEncoder({
    attempt: '0'.repeat(32),
    map: 0,
    compressor,
    batchBytes,
    memory,
    emit,
    failed: expect.unreachable as never,
  });
  const options = { encoder, memory, batchBytes, budgetBytes: budgetBatches * batchBytes };
  const collector = sort ? new SortCollector(options) : new HashCollector(options);
  for (const [partition, text] of rows) {
    const record = Buffer.from(text, 'latin1');
    if (lengthBytes(record.length) + record.length <= batchBytes) collector.add(partition, record);
    else {
      collector.flushPartition(partition);
      encoder.encodeLarge(partition, record);
    }
    acknowledge(lag);
  }
  collector.finish();
  acknowledge(0);
  const heldBytes = memory.heldBytes + collector.ownBytes + collector.openBytes;
  return { records, counts, heldBytes, tallies: encoder.tallies() };
}

const batching = fc.record({
  sort: fc.boolean(),
  codec: fc.constantFrom(Codec.none, Codec.lz4, Codec.zstd),
  batchBytes: fc.constantFrom(256, 257, 1024),
  budgetBatches: fc.constantFrom(3, 4, 50),
  lag: below(6),
});
// Sizes gather at none, at one batch and at two.
const size = fc.oneof(
  below(4),
  below(140),
  fc.integer({ min: 252, max: 258 }),
  fc.integer({ min: 508, max: 514 }),
);
const record = fc.tuple(size, below(100), fc.boolean()).map(([length, seed, noise]) => {
  const bytes = createHash('shake128', { outputLength: noise ? length + 1 : 3 })
    .update(`${seed}`)
    .digest();
  return Buffer.alloc(length, bytes).toString('latin1');
});
const rows = listOf(fc.tuple(fc.constantFrom(...PARTITIONS), record), 50);

it("gives back each partition's records in order, counts them, and frees all its memory", () => {
  const property = fc.property(rows, batching, (written, how) => {
    const { records, counts, heldBytes, tallies } = collect(written, how);
    const expected = PARTITIONS.map((partition) => ({
      partition,
      texts: written.filter((row) => row[0] === partition).map((row) => row[1]),
    }));
    expect([...records.values()]).toEqual(expected.map(({ texts }) => texts));
    expect(tallies).toMatchObject(
      expected
        .filter(({ texts }) => texts.length > 0)
        .map(({ partition, texts }) => ({
          partition,
          batches: counts.get(partition),
          records: texts.length,
          bytes: texts.join('').length,
        })),
    );
    expect(heldBytes).toBe(0);
  });
  fc.assert(property, SEEDED);
});

it('has one fingerprint whatever the batching, and however partitions interleave', () => {
  const property = fc.property(rows, batching, batching, (written, one, other) => {
    const regrouped = written.toSorted(([a], [b]) => b - a);
    expect(fingerprintOf(collect(regrouped, other).tallies)).toBe(
      fingerprintOf(collect(written, one).tallies),
    );
  });
  fc.assert(property, { ...SEEDED, numRuns: 50 });
});

it('has another fingerprint when bytes, order, boundaries or partitions differ', () => {
  const how = { sort: false, codec: Codec.none, batchBytes: 256, budgetBatches: 4, lag: 0 };
  const inPartition = (partition: number, ...texts: string[]): Row[] =>
    texts.map((text) => [partition, text]);
  const outputs = [
    ...[[], [''], ['', ''], ['ab', 'c'], ['ab', 'd'], ['c', 'ab'], ['a', 'bc']].map((one) =>
      inPartition(0, ...one),
    ),
    inPartition(1, 'ab', 'c'),
  ];
  expect(new Set(outputs.map((output) => fingerprintOf(collect(output, how).tallies))).size).toBe(
    outputs.length,
  );
});
