import { Copy, type Entry, type Stream } from '../../src/storage/copy.ts';
import type { StoredShuffle } from '../../src/storage/stored-shuffle.ts';

/** Streams of a copy that is in no store. Two attempts share each map. */
export function streamsOf(range: number, count: number): Stream[] {
  const copy = new Copy({} as StoredShuffle, { shuffle: 'shuffle', range, epoch: 1, store: 'store' });
  return Array.from({ length: count }, (_, index) => copy.stream(String(index).repeat(32), index >> 1));
}

export function entryOf(stream: Stream, fields: Partial<Entry>): Entry {
  const defaults = { partition: 0, number: 0, position: 0, sizeBytes: 48, fragment: false };
  return { stream, ...defaults, pooled: undefined, flushed: undefined, ...fields };
}
