import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { rangeBounds, rangePartitioner } from '../../src/partitioning/range.ts';

function partitionSizes(keys: string[], partitions: number): number[] {
  const partitionOf = rangePartitioner(rangeBounds(keys, partitions));
  return Array.from({ length: partitions }, (_, p) => keys.filter((key) => partitionOf(key) === p).length);
}

const numbered = (count: number): string[] => Array.from({ length: count }, (_, n) => `key-${n}`);

describe('range partitioning', () => {
  it('keeps the byte order of any keys, after the bounds pass through JSON', () => {
    const key = fc
      .array(fc.constantFrom(0, 1, 0x7f, 0x80, 0xff), { maxLength: 5 })
      .map((b) => Buffer.from(b));
    const keys = fc.array(key, { maxLength: 60, size: 'max' });
    fc.assert(
      fc.property(keys, keys, fc.integer({ min: 1, max: 20 }), (sample, others, partitions) => {
        const bounds = JSON.parse(JSON.stringify(rangeBounds(sample, partitions))) as string[];
        const found = [...sample, ...others].sort((a, b) => a.compare(b)).map(rangePartitioner(bounds));
        expect(bounds.length).toBeLessThan(partitions);
        expect(found).toEqual(found.toSorted((a, b) => a - b));
        expect(Math.max(0, ...found)).toBeLessThan(partitions);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('cuts distinct keys into equal parts', () => {
    expect(partitionSizes(numbered(1000), 4)).toEqual([250, 250, 250, 250]);
  });

  it('shares the other keys evenly when one key is most of the sample', () => {
    const keys = [...Array<string>(700).fill('a'), ...numbered(300)];
    expect(partitionSizes(keys, 4)).toEqual([700, 100, 100, 100]);
  });

  it('gives each key its own partition when there are fewer keys than partitions', () => {
    expect(partitionSizes(['c', 'a', 'b'], 5)).toEqual([1, 1, 1, 0, 0]);
  });

  it('has no bounds for an empty or uniform sample', () => {
    expect(rangeBounds([], 8)).toEqual([]);
    expect(rangeBounds(['x', 'x', 'x'], 8)).toEqual([]);
    expect(rangePartitioner([])('anything')).toBe(0);
  });

  it('orders strings by UTF-8, not by UTF-16', () => {
    const partitionOf = rangePartitioner(rangeBounds(['😀', '\uffff'], 2));
    expect([partitionOf('\uffff'), partitionOf('😀')]).toEqual([0, 1]);
  });

  it('keeps bounds short when keys are long', () => {
    expect(rangeBounds(['a'.repeat(10_000), 'b'.repeat(10_000)], 2)).toEqual(['62']);
  });

  it.each([
    ['no partitions', () => rangeBounds(['a'], 0), /partitions must be/],
    ['a key for a sample', () => rangeBounds('abc', 2), /sample must be/],
    ['a null sample', () => rangeBounds(null as never, 2), /sample must be/],
    ['a number for a key', () => rangeBounds([1 as never], 2), /key must be/],
    ['bounds that are no list', () => rangePartitioner('61' as never), /bounds must be the list/],
    ['a plain key for a bound', () => rangePartitioner(['61', 'melon']), /bound 1 is not one/],
    ['bounds out of order', () => rangePartitioner(['62', '61']), /must ascend/],
  ])('refuses %s', (_, call, message) => {
    expect(call).toThrow(message);
    expect(call).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
  });
});
