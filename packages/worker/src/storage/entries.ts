import { groupBy } from '#common/collections';
import { ShoalError } from '#common/errors';
import { MANIFEST_PARTITION } from '#common/protocol/batch';
import type { Interval } from '#common/protocol/messages';
import type { Extent } from '../disk/disk.ts';
import type { Copy, Entry } from './copy.ts';
import { batchName, entriesIn, pageName, pagesFor } from './index-cache.ts';

/** Where a batch's bytes are. */
export type Placed = Pick<Entry, 'sizeBytes' | 'pooled' | 'flushed'>;

export const MANIFESTS: Interval = { from: MANIFEST_PARTITION, to: MANIFEST_PARTITION + 1 };

/** Spans that together hold every batch of a copy. */
export function spansOf(copy: Copy): Interval[] {
  return [copy.partitions ?? { from: 0, to: MANIFEST_PARTITION }, MANIFESTS];
}

export function pooledEntries(copy: Copy, { from, to }: Interval): Entry[] {
  const partitions =
    to - from === 1 ? [from] : [...copy.pooled.keys()].filter((one) => one >= from && one < to);
  return partitions.flatMap((partition) => copy.pooled.get(partition) ?? []);
}

/**
 * The batches that a copy has in these partitions at the moment of the call, in the order they were stored, and
 * without those known to be damaged. It stops soon after `limit` of them.
 */
export async function listEntries(
  copy: Copy,
  span: Interval,
  wanted: (entry: Entry) => boolean,
  limit = Infinity,
): Promise<Entry[]> {
  const { index } = copy.shuffle.store;
  const { damage } = copy;
  const blocks = [...copy.blocks];
  const pooled = pooledEntries(copy, span);
  const entries: Entry[] = [];
  for (const block of blocks) {
    for (const number of pagesFor(block, span)) {
      if (entries.length >= limit) return entries;
      if (damage.size > 0 && damage.has(pageName(block, number))) continue;
      const page = index.cached(block, number) ?? (await index.load(block, number));
      for (const entry of entriesIn(page, block, copy, span)) {
        if (wanted(entry) && !(damage.size > 0 && damage.has(batchName(entry.flushed!)))) entries.push(entry);
      }
    }
  }
  return entries.concat(pooled.filter(wanted));
}

/** Cuts a list into groups of at most `maxBytes`, or of one larger batch. */
export function* inChunks(entries: readonly Entry[], maxBytes: number): Generator<Entry[], void> {
  for (let start = 0; start < entries.length;) {
    const chunk = chunkAt(entries, start, maxBytes);
    start += chunk.length;
    yield chunk;
  }
}

export function chunkAt<T extends Placed>(
  entries: { at(index: number): T | undefined },
  start: number,
  maxBytes: number,
  maxBatches = Infinity,
): T[] {
  const chunk: T[] = [];
  for (let sizeBytes = 0; chunk.length < maxBatches;) {
    const entry = entries.at(start + chunk.length);
    if (!entry || ((sizeBytes += entry.sizeBytes) > maxBytes && chunk.length > 0)) break;
    chunk.push(entry);
  }
  return chunk;
}

interface Piece {
  readonly path: string;
  readonly position: number;
  readonly at: number;
  readonly sizeBytes: number;
}

/** Puts the batches into `target`, one after another, from the pool and the disk alike. */
export async function readEntries(copy: Copy, entries: readonly Placed[], target: Buffer): Promise<void> {
  const onDisk: Piece[] = [];
  let at = 0;
  for (const { pooled, flushed, sizeBytes } of entries) {
    if (pooled) target.set(pooled.bytes, at);
    else if (!flushed || copy.dropped)
      throw new ShoalError('NOT_FOUND', 'the copy has moved, or was deleted');
    else
      onDisk.push({
        path: flushed.block.path,
        position: flushed.block.dataPosition + flushed.offset,
        at,
        sizeBytes,
      });
    at += sizeBytes;
  }
  for (const [path, placed] of groupBy(onDisk, (one) => one.path)) {
    await copy.shuffle.store.io.read(path, extentsOf(placed, target));
  }
}

/** Neighbours in the file become one read, even where they are not neighbours in the target. */
function extentsOf(placed: Piece[], { buffer, byteOffset }: Buffer): Extent[] {
  const runs: { position: number; spans: Interval[] }[] = [];
  let end = -1;
  for (const { position, at, sizeBytes } of placed.sort((a, b) => a.position - b.position)) {
    if (position !== end) runs.push({ position, spans: [] });
    const { spans } = runs.at(-1)!;
    const last = spans.at(-1);
    if (last?.to === at) last.to += sizeBytes;
    else spans.push({ from: at, to: at + sizeBytes });
    end = position + sizeBytes;
  }
  return runs.map(({ position, spans }) => ({
    position,
    targets: spans.map(({ from, to }) => new Uint8Array(buffer, byteOffset + from, to - from)),
  }));
}
