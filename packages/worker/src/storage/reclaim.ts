import { basename } from 'node:path';
import { sum } from '#common/collections';
import { KIB } from '#common/protocol/limits';
import type { Interval } from '#common/protocol/messages';
import { encodeFreed, entryAt, streamAt } from './block-format.ts';
import type { Block, Stream } from './copy.ts';
import type { StoredShuffle } from './stored-shuffle.ts';

/** A file system frees whole pages only. */
const LEAST_HOLE_BYTES = 16 * KIB;
/** Flushes share the directory's turns to write. */
const HOLES_PER_TURN = 64;

/**
 * Gives back the disk space of a shuffle's discarded attempts and dropped copies, by punching holes in its segments.
 * That is noted there first, or a restarted worker would take the holes for damage.
 */
export async function reclaim(shuffle: StoredShuffle): Promise<void> {
  const blocks = await shuffle.inTurn(() => noteFreed(shuffle));
  for (const [block, streams] of blocks) {
    const holes = await holesIn(shuffle, block, streams);
    while (holes.length > 0 && shuffle.copies.size > 0) {
      const some = holes.splice(0, HOLES_PER_TURN);
      if (!(await shuffle.store.io.change((disk) => disk.punchHoles(block.path, some)))) return;
      shuffle.segments.sizeBytes -= sum(some, ({ from, to }) => to - from);
    }
  }
}

/** Gives the streams of each block that were not freed before. */
async function noteFreed(shuffle: StoredShuffle): Promise<Map<Block, Set<Stream>>> {
  const copies = [...shuffle.wasteful];
  shuffle.wasteful.clear();
  const blocks = new Map<Block, Set<Stream>>();
  for (const block of new Set(copies.flatMap((copy) => copy.blocks))) {
    const dead = block.streams.filter((one) => (one.discarded || one.copy.dropped) && !block.freed?.has(one));
    if (dead.length > 0) blocks.set(block, new Set(dead));
  }
  if (blocks.size === 0 || shuffle.copies.size === 0) return new Map();
  const freed = [...blocks].map(([{ path, position, streams }, dead]) => ({
    segment: basename(path),
    position,
    streams: streams.flatMap((stream, index) => (dead.has(stream) ? index : [])),
  }));
  try {
    await shuffle.segments.append([encodeFreed(shuffle.id, freed)]);
  } catch (error) {
    for (const copy of copies) shuffle.wasteful.add(copy);
    throw error;
  }
  for (const [block, dead] of blocks) block.freed = new Set([...(block.freed ?? []), ...dead]);
  return blocks;
}

async function holesIn(
  { store }: StoredShuffle,
  block: Block,
  dead: ReadonlySet<Stream>,
): Promise<Interval[]> {
  const runs: Interval[] = [];
  for (const [number, { entries }] of block.pages.entries()) {
    const page = store.index.cached(block, number) ?? (await store.index.load(block, number));
    for (let slot = 0; slot < entries; slot++) {
      const stream = streamAt(block, page, slot)!;
      if (!dead.has(stream)) continue;
      const { flushed, sizeBytes } = entryAt(block, page, slot, stream);
      const from = block.dataPosition + flushed!.offset;
      const last = runs.at(-1);
      if (last?.to === from) last.to += sizeBytes;
      else runs.push({ from, to: from + sizeBytes });
    }
  }
  return runs.filter(({ from, to }) => to - from >= LEAST_HOLE_BYTES);
}
