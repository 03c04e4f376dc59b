import { expect, it } from 'vitest';
import { Dice } from '../support/dice.ts';
import { SEEDED } from '../support/property.ts';
import { CASES, runCase } from './cases.ts';
import { segmentCase } from './segment-case.ts';

const RUNS = 2500;

it.each(Object.keys(CASES) as (keyof typeof CASES)[])(
  'survives truncated and mutated input: %s',
  async (name) => {
    for (let run = 0; run < RUNS; run++)
      await expect(runCase(name, SEEDED.seed * RUNS + run)).resolves.toBeUndefined();
  },
);

it('reads all of a segment that is not damaged', async () => {
  expect(await segmentCase(new Dice(1), (bytes) => Buffer.from(bytes))).toBe(6);
});
