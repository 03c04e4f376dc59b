import { LRUCache } from 'lru-cache';
import { getOrAdd } from '#common/collections';
import { DataLostError, hasCode, listMaps, ShoalError } from '#common/errors';
import { abortable, seconds, within } from '#common/runtime/waiting';
import type { Span } from '../api.ts';
import type { ShuffleView } from '../session/shuffle-view.ts';
import { PinnedWinners } from './pinned-winners.ts';

/** Recent sets of winners are kept, so that each read does not build its own. */
const recentByView = new WeakMap<ShuffleView, LRUCache<string, PinnedWinners>>();

/** Waits until each of these maps, or with none given each map of the shuffle, has a winner, and pins them. */
export async function awaitWinners(
  view: ShuffleView,
  maps: Span | undefined,
  waitMs: number,
  signal: AbortSignal,
): Promise<PinnedWinners> {
  const { winners, shape, session } = view;
  const { clock } = session;
  const recent = getOrAdd(recentByView, view, () => new LRUCache({ max: 16 }));
  await abortable(view.refresh(), signal);
  const from = maps?.from ?? 0;
  let firstPending = from;
  let [seen, deadline] = [-1, 0];
  for (;;) {
    const to = endOf(view, maps);
    const key = `${from}/${to ?? ''}/${winners.length}/${view.generation}`;
    let pinned = recent.get(key);
    if (pinned) return pinned;
    const lost = winners.lostMaps();
    if (lost.some((map) => map >= from && map < (to ?? Infinity))) throw new DataLostError(shape.id, lost);
    while (firstPending !== to && winners.entryOf(firstPending) >= 0) firstPending++;
    if (to !== undefined && firstPending >= to) {
      const all = Array.from({ length: to - from }, (_, index) => from + index);
      recent.set(key, (pinned = new PinnedWinners(view, all)));
      return pinned;
    }

    if (winners.length !== seen) [seen, deadline] = [winners.length, clock.now() + waitMs];
    await awaitCommit(view, { from, to, waitMs, deadline }, signal);
  }
}

/** Where a read's maps end, which is unknown until the shuffle is sealed. */
export function endOf(view: ShuffleView, maps: Span | undefined): number | undefined {
  const to = maps?.to ?? view.maps;
  if (to === undefined || to <= (view.maps ?? Infinity)) return to;
  throw new ShoalError(
    'INVALID_ARGUMENT',
    `shuffle ${view.shape.id} has ${view.maps!} maps, and the read asks for ${to}`,
  );
}

/** Returns when something may have changed. Past the deadline it throws, naming the maps that are missing. */
export async function awaitCommit(
  view: ShuffleView,
  { from, to, waitMs, deadline }: { from: number; to: number | undefined; waitMs: number; deadline: number },
  signal: AbortSignal,
): Promise<void> {
  const { clock } = view.session;
  if (clock.now() >= deadline) {
    const missing = to === undefined ? 'the shuffle to be sealed' : listMaps(view.winners.pending(from, to));
    throw new ShoalError(
      'MAPS_PENDING',
      `a read of shuffle ${view.shape.id} waited ${seconds(waitMs)} for ${missing}`,
    );
  }
  await within(clock, deadline - clock.now(), 'the wait', abortable(view.awaitChange(), signal)).catch(
    (error: unknown) => {
      if (!hasCode(error, 'TIMEOUT')) throw error;
    },
  );
}
