import { basename, join } from 'node:path';
import { sum } from '#common/collections';
import { parseId } from '#common/protocol/ids';
import type { BlockStream } from '#common/protocol/messages';
import type { Disk } from '../disk/disk.ts';
import { Copy, newCacheKey, type Stream } from './copy.ts';
import { type ScannedBlock, type ScannedSegment, scanShuffle } from './scan.ts';
import type { Store } from './store.ts';
import type { StoredShuffle } from './stored-shuffle.ts';

/**
 * Rebuilds a store's copies, all sealed, from its blocks' summaries. Each shuffle is rebuilt in one step, so after
 * a failure it goes on with those that are left.
 */
export async function recover(disk: Disk, store: Store): Promise<void> {
  const { shufflesPath, wasClean } = store.directory;
  for (const id of (await disk.list(shufflesPath)).filter(parseId).sort()) {
    if (store.shuffles.get(id)?.segments.touchedDisk) continue;
    const scanned = await scanShuffle(disk, join(shufflesPath, id));
    if (!scanned) continue;
    const shuffle = store.shuffle(id);
    shuffle.segments.touchedDisk = true;
    shuffle.usedAt = scanned.modifiedAt;
    for (const { path, sizeBytes } of scanned.segments) shuffle.segments.recovered(path, sizeBytes, wasClean);
    shuffle.segments.sizeBytes -= restoreBlocks(shuffle, scanned.segments);
    for (const copy of shuffle.copies.values()) {
      copy.seal();
      copy.unchecked = !wasClean;
    }
  }
}

/** Gives about how many of the segments' bytes have been freed. */
export function restoreBlocks(shuffle: StoredShuffle, segments: readonly ScannedSegment[]): number {
  const { log } = shuffle.store;
  const freed = new Set(
    segments
      .flatMap(({ blocks }) => blocks.flatMap(({ summary }) => summary?.freed ?? []))
      .flatMap(({ segment, position, streams }) => streams.map((index) => `${segment}/${position}/${index}`)),
  );
  let freedBytes = 0;
  for (const { path, sizeBytes, blocks } of segments) {
    for (const block of blocks) {
      const isFreed = (index: number): boolean =>
        freed.size > 0 && freed.has(`${basename(path)}/${block.position}/${index}`);
      if (block.summary) freedBytes += restoreBlock(shuffle, path, block, isFreed);
      else log.warn(`ignoring a damaged block at byte ${block.position} of ${path}`);
    }
    const last = blocks.at(-1);
    const tailBytes = sizeBytes - (last ? last.dataPosition + last.dataBytes : 0);
    if (tailBytes > 0) log.warn(`ignoring a torn or damaged tail of ${tailBytes} bytes in ${path}`);
  }
  return freedBytes;
}

/** Gives about how many of its bytes have been freed. */
function restoreBlock(
  shuffle: StoredShuffle,
  path: string,
  { position, indexPosition, dataPosition, dataBytes, summary }: ScannedBlock,
  isFreed: (index: number) => boolean,
): number {
  const { pages } = summary!;
  const batchBytes = dataBytes / sum(pages, ({ entries }) => entries);
  const freed = new Set<Stream>();
  const streams = summary!.streams.map((listed, index) => {
    const { range, epoch, attempt, map, positions, manifest } = listed;
    const copy = isFreed(index) ? unlistedCopy(shuffle, listed) : shuffle.copy(range, epoch);
    const stream = copy.stream(attempt, map);
    stream.held.addAll(positions);
    stream.hasManifest ||= manifest;
    const batches = sum(positions, ({ from, to }) => to - from);
    copy.grow(stream, batches, Math.round(batches * batchBytes));
    if (copy.dropped) freed.add(stream);
    return stream;
  });
  const block = { cacheKey: newCacheKey(), path, position, indexPosition, dataPosition, pages, streams };
  shuffle.addBlock(freed.size > 0 ? { ...block, freed } : block);
  return sum(freed, ({ sizeBytes }) => sizeBytes);
}

/** A freed stream still has its number in the block's index, but belongs to no copy that can be found. */
function unlistedCopy(shuffle: StoredShuffle, { range, epoch }: BlockStream): Copy {
  const copy = new Copy(shuffle, { shuffle: shuffle.id, range, epoch, store: shuffle.store.id });
  copy.dropped = true;
  return copy;
}
