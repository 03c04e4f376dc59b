// The public types of records with keys.
import type { Abortable, ReadOptions, Span, Writer } from '../api.ts';

export interface Codec<T> {
  /** It must not be async. The bytes are copied before the next call. */
  encode(value: T): Uint8Array;
  /** The bytes are never overwritten, so the result may be a view of them. It must not reuse an earlier result. */
  decode(bytes: Uint8Array): T;
}

/** What `codecs.ordered` takes. */
export type OrderedKey =
  null | boolean | number | bigint | Date | string | Uint8Array | readonly OrderedKey[];

export interface KeyValueOptions<K, V> {
  /** Keys are equal, and ordered, by their bytes. `codecs.json` puts the fields of a key in order first. */
  key: Codec<K>;
  /** Without it, a record is only its key. */
  value?: Codec<V>;
}

export interface KeyValueWriterOptions<K, V> {
  /** Default: `hashPartition` of the key's bytes. */
  partition?: (key: K) => number;
  /** Merges values of one key before they are pushed. It may change and return its first argument. A failure aborts the attempt. */
  combine?: (a: V, b: V) => V;
  /** The combiner holds about this much. Default: 16 MiB. */
  memoryBytes?: number;
}

export interface KeyValueWriter<K, V> extends Omit<Writer, 'write'> {
  /** After `false`, await `drain()`. */
  write(key: K, value: V): boolean;
}

export interface SortOptions extends Omit<ReadOptions, 'follow'> {
  /** What the sort holds before it spills to a file. Default: 64 MiB. */
  memoryBytes?: number;
  /** Default: the system's temporary folder. */
  spillDirectory?: string;
}

export interface Entries<K, V> extends AsyncIterable<[K, V]> {
  /** The same entries, many at a time, which is several times faster for small ones. */
  batches(): AsyncIterable<[K, V][]>;
}

/** One map's values for a key come in the order written. Sorted reads cover a whole span as one. */
export interface KeyValueShuffle<K, V> {
  writer(map: number, options?: KeyValueWriterOptions<K, V>): KeyValueWriter<K, V>;
  read(partitions: number | Span, options?: ReadOptions): Entries<K, V>;
  sorted(partitions: number | Span, options?: SortOptions): Entries<K, V>;
  /** Each key once, in order, with its values folded into one. */
  reduced(partitions: number | Span, reduce: (a: V, b: V) => V, options?: SortOptions): Entries<K, V>;
  /** Each key once, in order. Its values are streamed, and must be read before the next key or not at all. */
  grouped(partitions: number | Span, options?: SortOptions): AsyncIterable<[K, AsyncIterable<V>]>;
}

export interface PlanOptions extends Abortable {
  /** One task should read about this many bytes of records. */
  targetBytes: number;
  /** Indexes of shuffles that are never sliced, as the optional side of an outer join must not be. */
  whole?: number[];
}

/** One task's reads: `shuffles[i].read(partitions, { maps: maps?.[i] })`. */
export interface PlannedRead {
  partitions: Span;
  /** The read of a hot partition has a slice of each shuffle's maps. Every combination of slices has a task. */
  maps?: Span[];
  bytes: number;
}
