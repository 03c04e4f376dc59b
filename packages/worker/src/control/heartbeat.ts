import type { Endpoint, Heartbeat } from '#common/protocol/messages';
import type { Storage } from '../storage/index.ts';

const MAX_KEYS = 4096;
/** Each page of a longer list is reported for this long. */
const PAGE_MS = 2000;

export function heartbeatOf(
  storage: Pick<Storage, 'reports' | 'troubles' | 'cold' | 'tierReport'>,
  servedAt: Pick<Endpoint, 'incarnation' | 'pushPort' | 'fetchPort'>,
  now: number,
): Omit<Heartbeat, 'vitals' | 'unreachable' | 'departure'> {
  const { stranded, damaged } = storage.troubles();
  return {
    stores: storage.reports().map((report) => ({ ...report, ...servedAt })),
    stranded: pageAt(stranded, now).map(({ key }) => key),
    damaged: pageAt(damaged, now).map(({ key }) => key),
    cold: storage.cold().map((copies) => ({ keys: copies.map(({ key }) => key) })),
    tier: storage.tierReport(),
  };
}

/** The pages take turns, so that copies which nothing can mend do not keep the others from being reported. */
function pageAt<T>(items: readonly T[], now: number): T[] {
  const page = Math.floor(now / PAGE_MS) % Math.max(1, Math.ceil(items.length / MAX_KEYS));
  return items.slice(page * MAX_KEYS, (page + 1) * MAX_KEYS);
}
