import { expect, it } from 'vitest';
import { joinNeighbours } from '#common/bytes';

it('joins only the parts that follow each other in one buffer', () => {
  const [one, other] = [Uint8Array.of(0, 1, 2, 3, 4, 5), Uint8Array.of(10, 11, 12, 13, 14, 15)];
  const parts = [
    one.subarray(0, 1),
    one.subarray(1, 3),
    one.subarray(4, 5),
    other.subarray(5),
    one.subarray(5),
  ];
  expect(joinNeighbours(parts).map((part) => [...part])).toEqual([[0, 1, 2], [4], [15], [5]]);
  expect(joinNeighbours([])).toEqual([]);
});
