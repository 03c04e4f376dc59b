import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bySize } from '#master/operating/partition-sizes';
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
        all.slice(offset, offset + count).map(({ partition }) => partition),
      );
    },
  );
  fc.assert(property, { ...SEEDED, numRuns: 2000 });
});
