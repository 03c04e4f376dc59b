import type { Endpoint, Heartbeat } from '#common/protocol/messages';
import type { Store } from '../storage/store.ts';

/** The rest follow once these have been dealt with. */
const MAX_KEYS = 4096;

export function heartbeatOf(
  stores: readonly Store[],
  servedAt: Pick<Endpoint, 'incarnation' | 'pushPort' | 'fetchPort'>,
): Omit<Heartbeat, 'vitals'> {
  const blocked = stores.filter(({ flushQueue }) => flushQueue.blocked);
  const stranded = blocked.flatMap((store) => store.copies().filter(({ pooled }) => pooled.size > 0));
  const damaged = stores.flatMap((store) => store.copies().filter(({ needsTopUp }) => needsTopUp));
  return {
    stores: stores.map((store) => ({ ...store.report(), ...servedAt })),
    stranded: stranded.slice(0, MAX_KEYS).map(({ key }) => key),
    damaged: damaged.slice(0, MAX_KEYS).map(({ key }) => key),
  };
}
