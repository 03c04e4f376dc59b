import fc from 'fast-check';
import { expect, it } from 'vitest';
import { IntervalSet } from '#common/protocol/interval-set';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import { Column } from '../../src/storage/column.ts';
import { Positions } from '../../src/storage/copies/positions.ts';

it('a column keeps every number as its pages grow and widen', () => {
  const value = fc.oneof(below(2 ** 16 + 2), fc.maxSafeNat(), fc.constant(2 ** 32));
  const property = fc.property(listOf(fc.tuple(fc.oneof(below(40), below(20_000)), value), 100), (writes) => {
    const column = new Column();
    for (const [index, number] of writes) column.set(index, number);
    const model = new Map(writes);
    for (const index of [-1, ...writes.flatMap(([at]) => [at, at + 1])])
      expect(column.get(index)).toBe(model.get(index) ?? 0);
  });
  fc.assert(property, SEEDED);
});

it('positions agree with a plain set, with holes and without', () => {
  const property = fc.property(listOf(fc.tuple(fc.boolean(), below(12), below(6)), 30), (steps) => {
    const [positions, model] = [new Positions(), new IntervalSet()];
    for (const [adds, from, length] of steps) {
      positions[adds ? 'add' : 'remove'](7, from, from + length);
      model[adds ? 'add' : 'remove'](from, from + length);
      expect([positions.of(7), positions.has(7, from), positions.of(6)]).toEqual([
        model.intervals,
        model.has(from),
        [],
      ]);
    }
  });
  fc.assert(property, SEEDED);
});
