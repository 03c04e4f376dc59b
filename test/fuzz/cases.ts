import { Dice } from '../support/dice.ts';
import { segmentCase } from './segment-case.ts';
import { batchCase, bundleCase, frameCase, manifestCase } from './wire-cases.ts';

export const CASES = {
  frame: frameCase,
  batch: batchCase,
  bundle: bundleCase,
  manifest: manifestCase,
  segment: segmentCase,
};

export async function runCase(name: keyof typeof CASES, seed: number): Promise<void> {
  try {
    await CASES[name](new Dice(seed));
  } catch (cause) {
    throw new Error(`the ${name} case fails with seed ${seed}: ${String(cause)}`, { cause });
  }
}
