import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bySize, skewOf } from '#master/operating/partition-sizes';
import { SEEDED } from '../../../../test/support/property.ts';

test('a page by size is that part of a stable sort', () => {
  const paging = [fc.nat(40), fc.nat(40), fc.boolean()] as const;
  const property = fc.property(
    fc.array(fc.nat(5), { maxLength: 30 }),
    ...paging,
    (sizes, offset, count, descending) => {
      const all = sizes
        .map((bytes, partition) => ({ partition, bytes }))
        .sort((a, b) => (a.bytes - b.bytes) * (descending ? -1 : 1));
      expect(bySize(Float64Array.from(sizes), offset, count, descending)).toEqual(
        all.slice(offset, offset + count),
      );
    },
  );
  fc.assert(property, { ...SEEDED, numRuns: 2000 });
});

test('one hot partition among a million shows in the plot', () => {
  const bytes = new Float64Array(2 ** 20).fill(10);
  bytes[777_777] = 5000;
  const { peaks, partitionsPerPeak, medianBytes, largest } = skewOf(bytes);
  expect([peaks.length, peaks.indexOf(5000), medianBytes]).toEqual([
    512,
    Math.floor(777_777 / partitionsPerPeak),
    10,
  ]);
  expect(largest[0]).toEqual({ partition: 777_777, bytes: 5000 });
});
