import { groupBy } from '#common/collections';
import type { Entry, Stream } from '../storage/copy.ts';

/**
 * Orders batches for a reader: by partition, and each attempt's by number. Within a partition the order of storage
 * is kept where it will do, since that reads the disk in long runs.
 */
export function inFetchOrder(entries: readonly Entry[]): Entry[] {
  return [...groupBy(entries, ({ partition }) => partition)]
    .sort(([a], [b]) => a - b)
    .flatMap(([, batches]) => (willDo(batches) ? batches : batches.sort(byAttempt)));
}

/** A top-up stores batches out of turn. Records that span batches are sent whole, one at a time. */
function willDo(batches: readonly Entry[]): boolean {
  const last = new Map<Stream, number>();
  for (const { stream, number, fragment } of batches) {
    if (fragment || number < (last.get(stream) ?? 0)) return false;
    last.set(stream, number);
  }
  return true;
}

function byAttempt(a: Entry, b: Entry): number {
  return a.stream.map - b.stream.map || a.stream.cacheKey - b.stream.cacheKey || a.number - b.number;
}
