// Runs of equal keys in sorted records.
import { ShoalError } from '#common/errors';
import { compareBytes, type Layout } from './layout.ts';
import type { PairCodec } from './pair-codec.ts';

type Sorted = AsyncGenerator<Uint8Array[], void>;

/** A copy of a group's key, since a codec or the caller may change the record that it came from. */
class GroupKey {
  readonly #layout: Layout;
  #bytes = new Uint8Array(64);
  #length = 0;

  constructor(layout: Layout) {
    this.#layout = layout;
  }

  take(record: Uint8Array): void {
    const length = (this.#length = this.#layout.keyEnd(record, 0, record.length));
    if (length > this.#bytes.length) this.#bytes = new Uint8Array(record.subarray(0, length));
    else for (let at = 0; at < length; at++) this.#bytes[at] = record[at]!;
  }

  /** Equal keys have equal lengths before them. */
  isIn(record: Uint8Array): boolean {
    return (
      compareBytes(this.#bytes, 0, this.#length, record, 0, this.#layout.keyEnd(record, 0, record.length)) ===
      0
    );
  }
}

export async function* reduceGroups<K, V>(
  sorted: Sorted,
  codec: PairCodec<K, V>,
  reduce: (a: V, b: V) => V,
): AsyncGenerator<[K, V][], void> {
  const key = new GroupKey(codec.layout);
  let entry: [K, V] | undefined;
  for await (const records of sorted) {
    const finished: [K, V][] = [];
    for (const record of records) {
      if (entry && key.isIn(record)) entry[1] = reduce(entry[1], codec.valueIn(record));
      else {
        if (entry) finished.push(entry);
        key.take(record);
        entry = codec.decode(record);
      }
    }
    if (finished.length > 0) yield finished;
  }
  if (entry) yield [entry];
}

export async function* streamGroups<K, V>(
  sorted: Sorted,
  codec: PairCodec<K, V>,
): AsyncGenerator<[K, AsyncIterable<V>], void> {
  const key = new GroupKey(codec.layout);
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
        if (!record || (record !== first && !key.isIn(record))) return;
        index++;
        yield codec.valueIn(record);
      }
    },
  });
  try {
    for (let record; (record = batch[index] ?? (await refill()));) {
      if (current && (record === current || key.isIn(record))) index++;
      else {
        key.take((current = record));
        yield [codec.keyIn(record), valuesOf(record)];
      }
    }
  } finally {
    current = undefined;
    await sorted.return();
  }
}
