import fc from 'fast-check';
import { expect, it } from 'vitest';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import { inFetchOrder } from '../../src/fetch/fetch-order.ts';
import type { Row } from '../../src/storage/index/batch-list.ts';
import { copiesWith, listFrom, rowOf, rowsOf } from '../storage/lists.ts';

const { attempts } = copiesWith(4);
const ordered = (rows: Row[]): Row[] => rowsOf(inFetchOrder(listFrom(rows), attempts));

it("sends every batch, by partition and each attempt's by number", () => {
  const fields = fc.record({ partition: below(12), number: below(6), fragment: fc.boolean() });
  const property = fc.property(listOf(fc.tuple(below(4), fields), 60), (list) => {
    const sent = ordered(list.map(([attempt, one], position) => rowOf({ ...one, attempt, position })));
    const ascending = (numbers: number[]): number[] => numbers.toSorted((a, b) => a - b);
    expect(ascending(sent.map(({ position }) => position))).toEqual([...list.keys()]);
    const partitions = sent.map(({ partition }) => partition);
    expect(partitions).toEqual(ascending(partitions));
    for (const attempt of [0, 1, 2, 3]) {
      const ranks = sent
        .filter((one) => one.attempt === attempt)
        .map((one) => one.partition * 10 + one.number);
      expect(ranks).toEqual(ascending(ranks));
    }
  });
  fc.assert(property, SEEDED);
});

function sentStreams(fragment: boolean): number[] {
  const stored = [0, 1].flatMap((number) => [2, 1, 0].map((attempt) => rowOf({ attempt, number, fragment })));
  return ordered(stored).map(({ attempt }) => attempt);
}

it('keeps the order of storage where that will do', () => {
  expect(sentStreams(false)).toEqual([2, 1, 0, 2, 1, 0]);
});

it('does not interleave records that span batches, even of two attempts at one map', () => {
  expect(sentStreams(true)).toEqual([0, 0, 1, 1, 2, 2]);
});
