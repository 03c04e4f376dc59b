import fc from 'fast-check';

/** Properties see the same cases in every run. `PROPERTY_SEED=7 npm test` tries others. */
export const SEEDED = { seed: Number(process.env.PROPERTY_SEED ?? 1) };

/** From 0 to `limit` - 1. */
export function below(limit: number): fc.Arbitrary<number> {
  return fc.nat(limit - 1);
}

/** Lengths spread over the whole span, where `fc.array` would keep to about ten. */
export function listOf<T>(item: fc.Arbitrary<T>, maxLength: number, minLength = 0): fc.Arbitrary<T[]> {
  return fc.array(item, { minLength, maxLength, size: 'max' });
}

/** Lets every promise that can settle do so, also under fake timers: a tick queued by a microtask follows them all. */
export function settle(): Promise<void> {
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}
