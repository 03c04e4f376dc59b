import type { Endpoint, Heartbeat } from '#common/protocol/messages';
import type { Store } from '../storage/store.ts';

const MAX_KEYS = 4096;
/** How long each page of a longer list is reported. */
const PAGE_MS = 2000;

export function heartbeatOf(
  stores: readonly Store[],
  servedAt: Pick<Endpoint, 'incarnation' | 'pushPort' | 'fetchPort'>,
  now: number,
): Omit<Heartbeat, 'vitals' | 'unreachable'> {
  const blocked = stores.filter(({ flushQueue }) => flushQueue.blocked);
  const stranded = blocked.flatMap((store) => store.copies().filter(({ pooled }) => pooled.size > 0));
  const damaged = stores.flatMap((store) => store.copies().filter(({ needsTopUp }) => needsTopUp));
  return {
    stores: stores.map((store) => ({ ...store.report(), ...servedAt })),
    stranded: pageAt(stranded, now).map(({ key }) => key),
    damaged: pageAt(damaged, now).map(({ key }) => key),
  };
}

/** The pages take turns, so that copies which nothing can mend do not keep the others from being reported. */
function pageAt<T>(items: readonly T[], now: number): T[] {
  const page = Math.floor(now / PAGE_MS) % Math.max(1, Math.ceil(items.length / MAX_KEYS));
  return items.slice(page * MAX_KEYS, (page + 1) * MAX_KEYS);
}
