import fc from 'fast-check';
import { expect, it } from 'vitest';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import {
  BATCH_HEADER_BYTES,
  type BatchHeader,
  MANIFEST_PARTITION,
  readBatches,
  writeBatchHeader,
} from '../../src/protocol/batch.ts';
import { bundleOf, BundleWriter, unbundle } from '../../src/protocol/bundle.ts';
import { Form } from '../../src/protocol/short-batch.ts';

const IDS = Buffer.from(Array.from({ length: 64 }, (_, at) => at));

function batchOf(payload: Uint8Array, header: Partial<BatchHeader>, attempt = 0): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(BATCH_HEADER_BYTES), payload]);
  const plain = {
    partition: 0,
    map: 0,
    number: 0,
    records: 1,
    codec: 0,
    fragment: 0,
    kind: 0,
    rawLength: payload.length,
  };
  writeBatchHeader(bytes, {
    ...plain,
    ...header,
    attempt: IDS.toString('hex', 16 * attempt, 16 * attempt + 16),
  });
  return bytes;
}

const any = fc.oneof(below(3), below(40), fc.integer({ min: 0, max: 2 ** 32 - 1 }));
const place = fc.record({
  attempt: below(4),
  map: any,
  number: any,
  partition: fc.oneof(any, fc.constant(MANIFEST_PARTITION)),
});
const details = fc.record(
  { codec: below(16), fragment: below(4), kind: below(4), records: any, rawLength: any },
  { requiredKeys: [] },
);
const record = fc.uint8Array({ maxLength: 100 }).map((bytes) => Uint8Array.of(bytes.length, ...bytes));

it('gives back any batches byte for byte, and is never larger than they are', () => {
  const property = fc.property(
    listOf(fc.tuple(place, details, fc.oneof(record, fc.uint8Array())), 20),
    (list) => {
      const batches = list.map(([{ attempt, ...where }, more, payload]) =>
        batchOf(payload, { ...where, ...more }, attempt),
      );
      const whole = Buffer.concat(batches);
      const writer = new BundleWriter(Buffer.alloc(whole.length));
      batches.forEach((bytes, at) =>
        writer.add(bytes, { ...list[at]![0], form: Form.whole, start: 0, end: bytes.length }),
      );
      expect(writer.finish().length).toBeLessThanOrEqual(whole.length);
      expect(unbundle(writer.finish(), IDS)).toEqual(whole);
    },
  );
  fc.assert(property, SEEDED);
});

const tiny = [0, 1, 2, 9].map((partition) => batchOf(Uint8Array.of(2, 7, partition), { partition }));

it('frames a tiny batch in six bytes', () => {
  expect(bundleOf(tiny, 1000)).toHaveLength(tiny.length * (6 + 3));
});

it('gives no wrong batch when any bit is flipped', () => {
  const bundle = bundleOf(tiny, 1000);
  for (let bit = 0; bit < bundle.length * 8; bit++) {
    const damaged = Buffer.from(bundle);
    damaged[bit >> 3]! ^= 1 << (bit & 7);
    const { batches, whole } = readBatches(unbundle(damaged, IDS));
    expect(whole).toBe(false);
    expect(batches.map(({ bytes }) => bytes)).toEqual(tiny.slice(0, batches.length));
  }
});
