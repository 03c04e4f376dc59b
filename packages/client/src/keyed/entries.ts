import { ignore } from '#common/runtime/waiting';
import type { Entries } from './api.ts';

const DONE = { done: true, value: undefined } as const;

/** Each iteration runs `batches` anew. */
export function entriesOf<K, V>(batches: () => AsyncGenerator<[K, V][], void>): Entries<K, V> {
  return {
    batches: () => ({ [Symbol.asyncIterator]: batches }),
    [Symbol.asyncIterator]: () => flatten(batches()),
  };
}

/** It is no generator, since a generator's `yield` costs several times this one promise. */
function flatten<T>(batches: AsyncGenerator<T[], void>): AsyncIterator<T> {
  let batch: T[] = [];
  let index = 0;
  let refilling: Promise<boolean> | undefined;
  const refill = async (): Promise<boolean> => {
    const step = await batches.next();
    [batch, index] = [step.value ?? [], 0];
    return !step.done;
  };
  const next = (): Promise<IteratorResult<T>> => {
    if (!refilling && index < batch.length) return Promise.resolve({ done: false, value: batch[index++]! });
    // Overlapping calls share the refill, and go on in the order made.
    refilling ??= refill().finally(() => (refilling = undefined));
    return refilling.then((more) => (more ? next() : DONE));
  };
  return {
    next,
    async return() {
      await refilling?.catch(ignore);
      batch = [];
      await batches.return();
      return DONE;
    },
  };
}
