import fc from 'fast-check';
import { expect, it } from 'vitest';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import { BATCH_HEADER_BYTES, type BatchHeader, payloadOf, readBatch } from '../../src/protocol/batch.ts';
import { readBatches, writeBatchHeader } from '../../src/protocol/batch.ts';
import { MAX_BATCH_BYTES } from '../../src/protocol/limits.ts';

const u32 = fc.integer({ min: 0, max: 2 ** 32 - 1 });
const header = fc.record({
  rawLength: u32,
  partition: u32,
  map: u32,
  number: u32,
  records: u32,
  codec: below(2),
  fragment: below(4),
  kind: below(3),
  attempt: fc.uint8Array({ minLength: 16, maxLength: 16 }).map((id) => Buffer.from(id).toString('hex')),
});
const content = fc.tuple(header, fc.uint8Array({ maxLength: 40 }));

function build([fields, payload]: [BatchHeader, Uint8Array]): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(BATCH_HEADER_BYTES, 0xee), payload]);
  writeBatchHeader(bytes, fields);
  return bytes;
}

it('reads back every field and the payload, at any offset', () => {
  const property = fc.property(content, below(20), ([fields, payload], offset) => {
    const source = Buffer.concat([Buffer.alloc(offset), build([fields, payload]), Buffer.alloc(3)]);
    const batch = readBatch(source, offset)!;
    expect(batch).toMatchObject({ ...fields });
    expect([...payloadOf(batch)]).toEqual([...payload]);
  });
  fc.assert(property, SEEDED);
});

it('stops at a batch with any one bit flipped, and never takes that for the end', () => {
  const property = fc.property(content, content, content, (...contents) => {
    const [first, second] = contents.map(build);
    const source = Buffer.concat(contents.map(build));
    const results = new Set<string>();
    for (let bit = first!.length * 8; bit < (first!.length + second!.length) * 8; bit++) {
      source[bit >> 3]! ^= 1 << (bit & 7);
      const { batches, whole } = readBatches(source);
      results.add(`${batches.length} ${whole}`);
      source[bit >> 3]! ^= 1 << (bit & 7);
    }
    expect([...results]).toEqual(['1 false']);
  });
  fc.assert(property, { ...SEEDED, numRuns: 20 });
});

it('calls a series whole only when it is cut between batches', () => {
  const property = fc.property(listOf(content, 4), (contents) => {
    const built = contents.map(build);
    const source = Buffer.concat(built);
    const ends = built.map((_, index) => Buffer.concat(built.slice(0, index + 1)).length);
    const cuts = Array.from({ length: source.length + 1 }, (_, cut) => cut);
    const results = cuts.map((cut) => readBatches(source.subarray(0, cut)));
    expect(cuts.filter((cut) => results[cut]!.whole)).toEqual([0, ...ends]);
    expect(results.map(({ batches }) => batches.length)).toEqual(
      cuts.map((cut) => ends.filter((end) => end <= cut).length),
    );
  });
  fc.assert(property, { ...SEEDED, numRuns: 20 });
});

it('refuses zeros, and a payload over the limit', () => {
  const fields = fc.sample(header, SEEDED)[0]!;
  expect(readBatch(Buffer.alloc(BATCH_HEADER_BYTES))).toBeUndefined();
  expect(readBatch(build([fields, new Uint8Array(MAX_BATCH_BYTES)]))).toBeDefined();
  expect(readBatch(build([fields, new Uint8Array(MAX_BATCH_BYTES + 1)]))).toBeUndefined();
});
