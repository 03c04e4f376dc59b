import { expect, test } from 'vitest';
import { runSeed } from './run-seed.ts';

const PER_TEST = 100;

test.each([0, 100, 200])(
  'the hundred seeds from %i keep every promise',
  { timeout: 600_000 },
  async (first) => {
    const failures: string[] = [];
    for (let seed = first; seed < first + PER_TEST; seed++) {
      await runSeed(seed).catch((error: Error) => failures.push(error.message));
    }
    expect(failures.join('\n\n')).toBe('');
  },
);

test('a seed replays exactly', async () => {
  for (const seed of [1, 2, 7]) expect(await runSeed(seed)).toEqual(await runSeed(seed));
});
