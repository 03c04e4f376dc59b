import { DataLostError } from '#common/errors';
import { abortable } from '#common/runtime/waiting';
import type { Span } from '../api.ts';
import type { ShuffleView } from '../session/shuffle-view.ts';
import { awaitCommit, endOf } from './await-winners.ts';
import { PinnedWinners } from './pinned-winners.ts';

/** Gives each of these maps once, in groups: those that have committed since the caller last asked. */
export async function* followWinners(
  view: ShuffleView,
  maps: Span | undefined,
  waitMs: number,
  signal: AbortSignal,
): AsyncGenerator<PinnedWinners, void> {
  const { winners, shape, session } = view;
  await abortable(view.refresh(), signal);
  const from = maps?.from ?? 0;
  const given = new Set<number>();
  const isDue = (map: number): boolean => map >= from && map < (maps?.to ?? Infinity) && !given.has(map);
  let first: PinnedWinners | undefined;
  for (let seen = 0, deadline = session.clock.now() + waitMs; ;) {
    first?.checkGeneration();
    const to = endOf(view, maps);
    if (to !== undefined && given.size >= to - from) return;
    if (seen === winners.length) {
      await awaitCommit(view, { from, to, waitMs, deadline }, signal);
      continue;
    }
    const due = [...new Set(winners.mapsSince(seen))].filter(isDue);
    seen = winners.length;
    if (due.some((map) => winners.entryOf(map) < 0)) throw new DataLostError(shape.id, winners.lostMaps());
    if (due.length > 0) {
      for (const map of due) given.add(map);
      const pinned = new PinnedWinners(
        view,
        due.sort((a, b) => a - b),
      );
      first ??= pinned;
      yield pinned;
    }
    // The time that the caller took is no wait for maps.
    deadline = session.clock.now() + waitMs;
  }
}
