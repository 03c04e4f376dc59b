import pLimit from 'p-limit';
import { partitionsOf, rangeCount } from '#common/protocol/ids';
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
    const { answers } = await gatherManifests(reading, range, span, true);
    for (const answer of answers)
      answer.sizes.forEach((bytes, index) => (sizes[span.from + index]! += bytes));
  });
  return sizes;
}
