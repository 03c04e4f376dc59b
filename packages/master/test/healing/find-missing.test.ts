import { expect, it } from 'vitest';
import { AttemptIds } from '#common/protocol/attempt-ids';
import { holdingsFrom } from '#common/protocol/holdings';
import { type CopyInventory, findMissing } from '../../src/healing/find-missing.ts';

const [A, B] = ['a'.repeat(32), 'b'.repeat(32)];
const WANTED = AttemptIds.of(Buffer.from(A, 'hex'));

/** The attempt had 4 batches acknowledged in epoch 1, and 2 in epoch 2. */
const STREAMS = [
  { epoch: 1, length: 4 },
  { epoch: 2, length: 2 },
];

function copy(epoch: number, held: number[], streams?: typeof STREAMS, attempt = A): CopyInventory {
  const holding = { attempt, positions: held.map((from) => ({ from, to: from + 1 })) };
  const manifest = streams ? { partitions: [], batches: [], records: [], bytes: [], streams } : null;
  return { epoch, holdings: holdingsFrom([{ holding, manifest }]) };
}

const ending = copy(2, [0, 1, 2], STREAMS);

it.each([
  ['one whole copy of each epoch', [copy(1, [0, 1, 2, 3]), ending]],
  ['copies that are whole only together', [copy(1, [0, 2]), copy(1, [1, 3]), ending]],
  ['a hole among batches that were never acknowledged', [copy(1, [0, 1, 2, 3, 5]), ending]],
  ['only the manifest of an empty range', [copy(3, [0], [])]],
])('is content with %s', (_, copies) => {
  expect(findMissing(WANTED, copies)).toEqual([]);
});

it.each([
  ['no copy', []],
  ['no manifest', [copy(1, [0, 1, 2, 3]), copy(2, [0, 1])]],
  ['no copy of an earlier epoch', [ending]],
  ['a lost tail', [copy(1, [0, 1, 2]), ending]],
  ['the same hole in both copies', [copy(1, [0, 2, 3, 4]), copy(1, [0, 2, 3]), ending]],
  ['a position that only another epoch holds', [copy(1, [1, 2, 3]), ending]],
  ['a position that only another attempt holds', [copy(1, [1, 2, 3]), copy(1, [0], [], B), ending]],
])('reports an attempt with %s', (_, copies) => {
  expect(findMissing(WANTED, copies)).toEqual([A]);
});
