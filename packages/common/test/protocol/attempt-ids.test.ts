import { expect, it } from 'vitest';
import { AttemptIds } from '../../src/protocol/attempt-ids.ts';

const idOf = (number: number): Buffer => Buffer.from(String(number).padStart(32, '0'), 'hex');

it('finds each of many similar ids at its index, as it grows, and no other', () => {
  const numbers = [...Array(5000).keys()];
  const grown = new AttemptIds();
  for (const number of numbers) grown.add(idOf(number));
  const reversed = AttemptIds.of(Buffer.concat(numbers.map(idOf).reverse()));
  expect(numbers.map((number) => grown.find(idOf(number)))).toEqual(numbers);
  expect(numbers.map((number) => reversed.findFrom(grown, number))).toEqual(numbers.toReversed());
  expect([grown.find(idOf(5000)), AttemptIds.of(Buffer.alloc(0)).find(idOf(0))]).toEqual([-1, -1]);
});
