import { basename } from 'node:path';
import { sum } from '#common/collections';
import { KIB } from '#common/protocol/limits';
import type { Interval } from '#common/protocol/messages';
import type { Stream } from '../copies/copy.ts';
import { encodeFreed } from '../index/block-format.ts';
import type { BlockIndex, Page } from '../index/block-index.ts';
import type { Medium } from '../medium/medium.ts';

/** A file system frees whole pages only. */
const LEAST_HOLE_BYTES = 16 * KIB;
/** Flushes share the directory's turns to write. */
const HOLES_PER_TURN = 64;

/**
 * Gives back the space of a shuffle's discarded attempts and dropped copies, and yields each amount. That is noted in
 * the segments first, or a restarted worker would take the holes for damage.
 */
export async function* reclaim(
  shuffle: string,
  index: BlockIndex,
  medium: Medium,
): AsyncGenerator<number, void> {
  const waste = [...index.waste()];
  if (waste.length === 0) return;
  const note = waste.map(([{ path, position, streams }, dead]) => {
    const isDead = new Set(dead);
    const numbers = streams.flatMap((stream, number) => (isDead.has(stream) ? number : []));
    return { segment: basename(path), position, streams: numbers };
  });
  await medium.append(shuffle, [encodeFreed(shuffle, note)]);
  for (const [block, dead] of waste) index.markFreed(block, dead);
  for (const [block, dead] of waste) {
    const holes = holesIn(await index.batchesOf(block), new Set(dead));
    while (holes.length > 0) {
      const some = holes.splice(0, HOLES_PER_TURN);
      if (!(await medium.free(block.path, some))) return;
      yield sum(some, ({ from, to }) => to - from);
    }
  }
}

function holesIn(batches: Page, dead: ReadonlySet<Stream>): Interval[] {
  const runs: Interval[] = [];
  for (const row of batches.rows()) {
    if (!dead.has(batches.stream(row))) continue;
    const from = batches.source(row).dataPosition + batches.offset(row);
    const last = runs.at(-1);
    if (last?.to === from) last.to += batches.sizeBytes(row);
    else runs.push({ from, to: from + batches.sizeBytes(row) });
  }
  return runs.filter(({ from, to }) => to - from >= LEAST_HOLE_BYTES);
}
