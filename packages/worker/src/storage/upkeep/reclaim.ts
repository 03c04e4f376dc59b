import { basename } from 'node:path';
import { sum } from '#common/collections';
import { KIB } from '#common/protocol/limits';
import type { Interval } from '#common/protocol/messages';
import { encodeFreed } from '../index/block-format.ts';
import type { Block, BlockIndex, Page } from '../index/block-index.ts';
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
): AsyncGenerator<{ path: string; sizeBytes: number }, void> {
  const waste = [...index.waste()];
  if (waste.length === 0) return;
  const note = waste.map(([{ path, position }, streams]) => ({ segment: basename(path), position, streams }));
  await medium.append(shuffle, [encodeFreed(shuffle, note)]);
  for (const [block, dead] of waste) index.markFreed(block, dead);
  for (const [block, dead] of waste) {
    const holes = holesIn(block, await index.batchesOf(block), dead);
    while (holes.length > 0) {
      const some = holes.splice(0, HOLES_PER_TURN);
      if (!(await medium.free(block.path, some))) return;
      yield { path: block.path, sizeBytes: sum(some, ({ from, to }) => to - from) };
    }
  }
}

function holesIn({ streams, dataPosition }: Block, batches: Page, dead: readonly number[]): Interval[] {
  const nameOf = (copy: number, attempt: number): number => copy * 2 ** 32 + attempt;
  const names = new Set(dead.map((stream) => nameOf(streams.copies[stream]!, streams.attempts[stream]!)));
  const runs: Interval[] = [];
  for (const row of batches.rows()) {
    if (!names.has(nameOf(batches.copy(row), batches.attempt(row)))) continue;
    const from = dataPosition + batches.offset(row);
    const last = runs.at(-1);
    if (last?.to === from) last.to += batches.sizeBytes(row);
    else runs.push({ from, to: from + batches.sizeBytes(row) });
  }
  return runs.filter(({ from, to }) => to - from >= LEAST_HOLE_BYTES);
}
