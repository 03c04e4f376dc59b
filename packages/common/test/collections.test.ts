import fc from 'fast-check';
import { expect, it } from 'vitest';
import { below, listOf, SEEDED } from '../../../test/support/property.ts';
import { orderBy } from '../src/collections.ts';

it('orderBy is a stable sort, for keys of any width', () => {
  const key = fc.oneof(below(5), below(5000), fc.integer({ min: 0, max: 2 ** 32 - 1 }));
  const property = fc.property(listOf(key, 60), (keys) => {
    expect([...orderBy(keys.length, (at) => keys[at]!)]).toEqual(
      [...keys.keys()].sort((a, b) => keys[a]! - keys[b]!),
    );
  });
  fc.assert(property, SEEDED);
});
