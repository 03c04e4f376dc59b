import { ShoalError } from '#common/errors';
import { checkInteger, checkName, MAX_TAGS } from '#common/protocol/limits';
import type { Affinity } from '#common/protocol/messages';
import { distance, type Place } from '#common/runtime/place';

/** Checks it, and gives a creator that named no rack that of a worker on its host. */
export function settleAffinity(affinity: Affinity | null, workers: readonly Place[]): Affinity | null {
  if (!affinity) return null;
  const { locality, hostId, rack, tags } = affinity;
  if (!['', 'node', 'rack'].includes(locality))
    throw new ShoalError('INVALID_ARGUMENT', 'locality must be node or rack');
  checkInteger('the number of tags', tags.length, 0, MAX_TAGS);
  for (const label of [...tags, ...[hostId, rack].filter(Boolean)])
    checkName('a tag, host id or rack', label);
  const neighbour = workers.find((worker) => worker.rack !== '' && distance(worker, affinity) === 0);
  return { locality, hostId, rack: rack || (neighbour?.rack ?? ''), tags: [...new Set(tags)].sort() };
}

/** A worker's id counts as one of its tags. */
export function hasTags(
  { worker, tags }: { readonly worker: string; readonly tags: readonly string[] },
  affinity: Affinity | null,
): boolean {
  return affinity?.tags.every((tag) => tag === worker || tags.includes(tag)) ?? true;
}

/** 0 where the hint is met. Failing its host, a shuffle that wants that prefers its rack. */
export function distanceFromHint(affinity: Affinity | null): (place: Place) => number {
  if (!affinity?.locality) return () => 0;
  const near = affinity.locality === 'node' ? 0 : 1;
  return (place) => Math.max(0, distance(place, affinity) - near);
}
