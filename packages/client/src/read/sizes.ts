import pLimit from 'p-limit';
import { partitionsOf, rangeCount, rangeOf } from '#common/protocol/ids';
import { abortable } from '#common/runtime/waiting';
import type { ShuffleView } from '../session/shuffle-view.ts';
import { gatherManifests } from './manifests.ts';
import { PinnedWinners } from './pinned-winners.ts';

/** Adds up the manifests of the maps that have a winner now. */
export async function readSizes(view: ShuffleView, signal: AbortSignal): Promise<number[]> {
  await abortable(view.refresh(), signal);
  const { shape, session, winners } = view;
  const sizes = new Array<number>(shape.partitions).fill(0);
  if (winners.committed === 0) return sizes;
  const reading = { view, signal, pinned: new PinnedWinners(view, winners.standingMaps()) };
  const ranges = Array.from({ length: rangeCount(shape) }, (_, range) => range);
  await pLimit(session.settings['rpc.max.parallelism']).map(ranges, async (range) => {
    const span = partitionsOf(shape, range);
    const { answers } = await gatherManifests(reading, range, span, { sizes: true });
    for (const answer of answers)
      answer.sizes.forEach((bytes, index) => (sizes[span.from + index]! += bytes));
  });
  return sizes;
}

/** The same for one partition, by map. */
export async function readMapSizes(
  view: ShuffleView,
  partition: number,
  signal: AbortSignal,
): Promise<number[]> {
  await abortable(view.refresh(), signal);
  const { shape, winners } = view;
  const sizes = new Array<number>(view.maps ?? winners.highestMap + 1).fill(0);
  if (winners.committed === 0) return sizes;
  const pinned = new PinnedWinners(view, winners.standingMaps());
  const [range, span] = [rangeOf(shape, partition), { from: partition, to: partition + 1 }];
  const { answers } = await gatherManifests({ view, signal, pinned }, range, span, {
    sizes: true,
    byAttempt: true,
  });
  for (const answer of answers)
    for (const [at, attempt] of answer.attempts.entries()) sizes[pinned.maps[attempt]!] = answer.sizes[at]!;
  return sizes;
}
