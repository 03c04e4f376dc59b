import { checkOptions, checkShuffle, refuse } from '#common/arguments';
import type { ReadOptions, RecordBatch, Shuffle, Span } from '../api.ts';
import type { KeyValueOptions, KeyValueShuffle, SortOptions } from './api.ts';
import { entriesOf } from './entries.ts';
import { checkedFold } from './fold.ts';
import { reduceGroups, streamGroups } from './groups.ts';
import { PairCodec } from './pair-codec.ts';
import { sortRecords } from './sort-records.ts';
import { PairWriter } from './writer.ts';

/** A typed view of a shuffle, whose records are keys and values. It holds nothing that needs closing. */
export function keyValue<K, V = void>(
  shuffle: Shuffle,
  options: KeyValueOptions<K, V>,
): KeyValueShuffle<K, V> {
  checkShuffle('the first argument of keyValue()', shuffle);
  const codec = new PairCodec(options);
  async function* sort(
    call: string,
    partitions: number | Span,
    sorting: SortOptions & ReadOptions = {},
  ): AsyncGenerator<Uint8Array[], void> {
    checkOptions(call, sorting, ['maps', 'follow', 'waitMs', 'signal', 'memoryBytes', 'spillDirectory']);
    const { maps, follow, waitMs, signal } = sorting;
    // The sort copies each record as it comes.
    yield* sortRecords(
      shuffle.read(partitions, { maps, follow, waitMs, signal, borrow: true }),
      codec.layout,
      sorting,
    );
  }
  /** Decoded keys and values may be views of their records, so this read never borrows. */
  async function* read(
    partitions: number | Span,
    reading: ReadOptions = {},
  ): AsyncGenerator<RecordBatch, void> {
    checkOptions('read', reading, ['maps', 'follow', 'waitMs', 'signal']);
    yield* shuffle.read(partitions, reading);
  }
  async function* decoded(batches: AsyncIterable<Iterable<Uint8Array>>): AsyncGenerator<[K, V][], void> {
    for await (const records of batches) {
      const entries: [K, V][] = [];
      for (const record of records) entries.push(codec.decode(record));
      yield entries;
    }
  }
  return {
    writer: (map, writing = {}) => new PairWriter(shuffle, map, codec, writing),
    read: (partitions, reading) => entriesOf(() => decoded(read(partitions, reading))),
    sorted: (partitions, sorting) => entriesOf(() => decoded(sort('sorted', partitions, sorting))),
    reduced(partitions, reduce, sorting) {
      if (typeof reduce !== 'function') refuse('reduce', 'a function of two values', reduce);
      return entriesOf(() =>
        reduceGroups(sort('reduced', partitions, sorting), codec, checkedFold('reduce', reduce)),
      );
    },
    grouped: (partitions, sorting) => ({
      [Symbol.asyncIterator]: () => streamGroups(sort('grouped', partitions, sorting), codec),
    }),
  };
}
