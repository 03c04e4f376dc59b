import { sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import { checkInteger } from '#common/protocol/limits';
import type { Shuffle, Span } from './api.ts';
import { checkOptions, checkShuffle, refuse } from '#common/arguments';
import type { PlannedRead, PlanOptions } from './keyed/api.ts';

/** Two hot sides multiply their slices. */
const MAX_READS = 1_000_000;

interface Slice extends Span {
  readonly bytes: number;
}

/**
 * Waits for the shuffles' maps, and turns their sizes into balanced reads that line up for a join. Small neighbouring
 * partitions share a read, and a hot one is cut into slices of its maps.
 */
export async function planReads(shuffles: readonly Shuffle[], options: PlanOptions): Promise<PlannedRead[]> {
  const given: unknown = shuffles;
  if (!Array.isArray(given)) refuse('the first argument of planReads()', 'an array of shuffles', shuffles);
  for (const [index, shuffle] of shuffles.entries()) checkShuffle(`shuffles[${index}]`, shuffle);
  checkOptions('planReads', options, ['targetBytes', 'whole', 'signal']);
  const { targetBytes, whole = [], signal } = options;
  if (!Array.isArray(whole)) refuse('whole', 'an array of indexes', whole);
  checkInteger('targetBytes', targetBytes, 1, Number.MAX_SAFE_INTEGER);
  for (const index of whole) checkInteger('an index in whole', index, 0, shuffles.length - 1);
  const counts = [...new Set(shuffles.map(({ partitions }) => partitions))];
  if (counts.length !== 1)
    throw new ShoalError(
      'INVALID_ARGUMENT',
      `reads line up for one number of partitions, not [${counts.join(', ')}]`,
    );
  const sizes = await Promise.all(
    shuffles.map(async (shuffle) => {
      await shuffle.read({ from: 0, to: 0 }, { signal })[Symbol.asyncIterator]().next();
      return shuffle.sizes({ signal });
    }),
  );
  const totals = sizes[0]!.map((_, partition) => sum(sizes, (one) => one[partition]!));

  const reads: PlannedRead[] = [];
  for (const { bytes, ...partitions } of cut(totals, targetBytes)) {
    const partition = totals.slice(partitions.from, partitions.to).findIndex(Boolean) + partitions.from;
    if (bytes <= targetBytes) {
      reads.push({ partitions, bytes });
      continue;
    }
    const byMap = await Promise.all(shuffles.map((shuffle) => shuffle.sizes({ partition, signal })));
    const sides = sliceSides(byMap, targetBytes, whole);
    if (reads.length + sides.reduce((product, { length }) => product * length, 1) > MAX_READS)
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        `the plan would have over ${MAX_READS} reads: raise targetBytes`,
      );
    const combinations = sides.reduce<Slice[][]>(
      (all, side) => all.flatMap((one) => side.map((slice) => [...one, slice])),
      [[]],
    );
    for (const slices of combinations) {
      const maps = combinations.length > 1 && { maps: slices.map(({ from, to }) => ({ from, to })) };
      reads.push({ partitions, ...maps, bytes: sum(slices, (slice) => slice.bytes) });
    }
  }
  return reads;
}

/** Small sides are read whole by every task, and the others share what is left of the target. */
function sliceSides(byMap: readonly number[][], targetBytes: number, whole: readonly number[]): Slice[][] {
  const totals = byMap.map((sizes) => sum(sizes, (bytes) => bytes));
  const evenShare = targetBytes / byMap.length;
  const isSliced = totals.map((bytes, side) => bytes > evenShare && !whole.includes(side));
  const leftBytes = targetBytes - sum(totals.keys(), (side) => (isSliced[side] ? 0 : totals[side]!));
  const shareBytes = Math.max(evenShare, leftBytes / isSliced.filter(Boolean).length);
  return byMap.map((sizes, side) => cut(sizes, isSliced[side] ? shareBytes : Infinity));
}

/** Consecutive items, about evenly, in slices of at most `limitBytes` or with one item that is not empty. */
function cut(sizes: readonly number[], limitBytes: number): Slice[] {
  const fill = (limit: number): Slice[] => {
    const slices = [{ from: 0, to: 0, bytes: 0 }];
    for (const [index, bytes] of sizes.entries()) {
      const last = slices.at(-1)!;
      if (bytes > 0 && last.bytes > 0 && last.bytes + bytes > limit)
        slices.push({ from: index, to: index + 1, bytes });
      else [last.to, last.bytes] = [index + 1, last.bytes + bytes];
    }
    return slices;
  };
  // The lowest limit that needs no more slices leaves no runt at the end.
  const { length } = fill(limitBytes);
  if (length === 1) return fill(limitBytes);
  let [low, high] = [0, Math.floor(limitBytes)];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (fill(middle).length <= length) high = middle;
    else low = middle + 1;
  }
  return fill(high);
}
