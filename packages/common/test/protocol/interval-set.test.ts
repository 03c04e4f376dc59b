import fc from 'fast-check';
import { expect, it } from 'vitest';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import { IntervalSet } from '../../src/protocol/interval-set.ts';

const SIZE = 48;
const VALUES = Array.from({ length: SIZE + 1 }, (_, value) => value);
const span = fc.tuple(below(SIZE - 8), below(9)).map(([from, length]) => ({ from, to: from + length }));

function runsOf(model: Set<number>): { from: number; to: number }[] {
  const starts = VALUES.filter((value) => model.has(value) && !model.has(value - 1));
  return starts.map((from) => ({ from, to: VALUES.find((value) => value > from && !model.has(value))! }));
}

it('agrees with a Set after every addition and removal', () => {
  const property = fc.property(listOf(fc.tuple(fc.boolean(), span), 30), (steps) => {
    const set = new IntervalSet();
    const model = new Set<number>();
    for (const [adding, { from, to }] of steps) {
      set[adding ? 'add' : 'remove'](from, to);
      for (const value of VALUES.slice(from, to)) model[adding ? 'add' : 'delete'](value);
      expect(set.intervals).toEqual(runsOf(model));
    }
    expect(VALUES.filter((value) => set.has(value))).toEqual(VALUES.filter((value) => model.has(value)));
    expect(set.prefix).toBe(VALUES.find((value) => !model.has(value)));
    expect(set.empty).toBe(model.size === 0);
  });
  fc.assert(property, SEEDED);
});

it('is built from intervals that overlap, are empty or come in any order', () => {
  const property = fc.property(listOf(span, 10), (spans) => {
    const model = new Set(spans.flatMap(({ from, to }) => VALUES.slice(from, to)));
    expect(new IntervalSet(spans).intervals).toEqual(runsOf(model));
  });
  fc.assert(property, SEEDED);
});

it('holds positions beyond 31 bits', () => {
  const set = new IntervalSet([{ from: 0, to: 2 ** 32 }]);
  set.remove(2 ** 31);
  expect([set.prefix, set.has(2 ** 31), set.has(2 ** 32 - 1)]).toEqual([2 ** 31, false, true]);
});
