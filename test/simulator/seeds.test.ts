// SEED=n replays one seed. SEEDS=n runs so many, from FIRST_SEED on.
import { expect, test } from 'vitest';
import { runSeed } from './run-seed.ts';

const PER_TEST = 100;
const first = Number(process.env.SEED ?? process.env.FIRST_SEED ?? 0);
const end = first + (process.env.SEED ? 1 : Number(process.env.SEEDS ?? 400));
const groups = Array.from({ length: Math.ceil((end - first) / PER_TEST) }, (_, index) => {
  const from = first + index * PER_TEST;
  return [from, Math.min(from + PER_TEST, end) - 1];
});

test.each(groups)('seeds %i to %i keep every promise', { timeout: 600_000 }, async (from, to) => {
  const failures: string[] = [];
  for (let seed = from; seed <= to; seed++)
    await runSeed(seed).catch((error: Error) => failures.push(error.message));
  expect(failures.join('\n\n')).toBe('');
});

test.skipIf(process.env.SEED)('a seed replays exactly', async () => {
  for (const seed of [1, 2, 7]) expect(await runSeed(seed)).toEqual(await runSeed(seed));
});
