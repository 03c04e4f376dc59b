import { ShoalError } from '#common/errors';
import type { ReadOptions, Shuffle, Span } from '../api.ts';
import type { KeyValueOptions, KeyValueShuffle, SortOptions } from './api.ts';
import { entriesOf } from './entries.ts';
import { reduceGroups, streamGroups } from './groups.ts';
import { PairCodec } from './pair-codec.ts';
import { sortRecords } from './sort-records.ts';
import { PairWriter } from './writer.ts';

/** A typed view of a shuffle, whose records are keys and values. It holds nothing that needs closing. */
export function keyValue<K, V = void>(
  shuffle: Shuffle,
  options: KeyValueOptions<K, V>,
): KeyValueShuffle<K, V> {
  const codec = new PairCodec(options);
  const sort = (partitions: number | Span, sorting: SortOptions = {}): AsyncGenerator<Uint8Array[], void> =>
    sortRecords(shuffle.read(partitions, sorting), codec.layout, sorting);
  async function* decoded(batches: AsyncIterable<Iterable<Uint8Array>>): AsyncGenerator<[K, V][], void> {
    for await (const records of batches) {
      const entries: [K, V][] = [];
      for (const record of records) entries.push(codec.decode(record));
      yield entries;
    }
  }
  return {
    writer: (map, writing = {}) => new PairWriter(shuffle, map, codec, writing),
    read: (partitions, reading?: ReadOptions) => entriesOf(() => decoded(shuffle.read(partitions, reading))),
    sorted: (partitions, sorting) => entriesOf(() => decoded(sort(partitions, sorting))),
    reduced(partitions, reduce, sorting) {
      if (typeof reduce !== 'function')
        throw new ShoalError('INVALID_ARGUMENT', 'reduce must be a function of two values');
      return entriesOf(() => reduceGroups(sort(partitions, sorting), codec, reduce));
    },
    grouped: (partitions, sorting) => ({
      [Symbol.asyncIterator]: () => streamGroups(sort(partitions, sorting), codec),
    }),
  };
}
