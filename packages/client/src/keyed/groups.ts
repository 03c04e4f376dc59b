// Runs of equal keys in sorted records.
import { ShoalError } from '#common/errors';
import type { PairCodec } from './pair-codec.ts';

type Sorted = AsyncGenerator<Uint8Array[], void>;

export async function* reduceGroups<K, V>(
  sorted: Sorted,
  codec: PairCodec<K, V>,
  reduce: (a: V, b: V) => V,
): AsyncGenerator<[K, V][], void> {
  let current: { readonly first: Uint8Array; readonly entry: [K, V] } | undefined;
  for await (const records of sorted) {
    const finished: [K, V][] = [];
    for (const record of records) {
      if (current && codec.sameKey(current.first, record))
        current.entry[1] = reduce(current.entry[1], codec.valueIn(record));
      else {
        if (current) finished.push(current.entry);
        // The first value may be a view of the record, which `reduce` may change, but only past the key.
        current = { first: record, entry: codec.decode(record) };
      }
    }
    if (finished.length > 0) yield finished;
  }
  if (current) yield [current.entry];
}

export async function* streamGroups<K, V>(
  sorted: Sorted,
  codec: PairCodec<K, V>,
): AsyncGenerator<[K, AsyncIterable<V>], void> {
  let batch: Uint8Array[] = [];
  let index = 0;
  let failure: { readonly error: unknown } | undefined;
  /** The key whose values may be read now, as its first record. */
  let current: Uint8Array | undefined;
  const refill = async (): Promise<Uint8Array | undefined> => {
    // A failure that a group's reader swallowed must not look like the end.
    if (failure) throw failure.error;
    try {
      [batch, index] = [(await sorted.next()).value ?? [], 0];
    } catch (error) {
      failure = { error };
      throw error;
    }
    return batch[0];
  };
  const valuesOf = (first: Uint8Array): AsyncIterable<V> => ({
    async *[Symbol.asyncIterator]() {
      for (;;) {
        if (current !== first)
          throw new ShoalError('CLOSED', "a key's values must be read before the next key");
        const record = batch[index] ?? (await refill());
        if (!record || !codec.sameKey(first, record)) return;
        index++;
        yield codec.valueIn(record);
      }
    },
  });
  try {
    for (let record; (record = batch[index] ?? (await refill()));) {
      if (current && codec.sameKey(current, record)) index++;
      else yield [codec.keyIn((current = record)), valuesOf(record)];
    }
  } finally {
    current = undefined;
    await sorted.return();
  }
}
