import { groupBy } from '#common/collections';
import { addHeavyKeys, heaviestFirst } from '#common/protocol/heavy-keys';
import { rangeOf } from '#common/protocol/ids';
import { IntervalSet } from '#common/protocol/interval-set';
import type { Contents, Feed, HeavyKey, Interval, SurveyInit } from '#common/protocol/messages';
import type { LocationState, ShuffleState } from '../state/entities.ts';
import { askCopies, type MeasureParts } from './ask-copies.ts';

const KEYS_LISTED = 100;

export function openLocations(shuffle: ShuffleState): LocationState[] {
  return shuffle.locations.flat().filter(({ opening }) => !opening);
}

/**
 * Gives what each location's manifests say. A manifest covers every epoch of its range, and a map that was retried can
 * have one in several, so what a later epoch repeats is asked for again and taken off.
 */
export async function surveyShuffle(
  parts: MeasureParts,
  shuffle: ShuffleState,
  keys = false,
): Promise<Map<LocationState, Contents>> {
  const all = await survey(parts, openLocations(shuffle), { keys });
  const repeated = new Map<LocationState, Interval[]>();
  for (const epochs of shuffle.locations.filter(({ length }) => length > 1)) {
    const seen = new IntervalSet();
    for (const location of epochs) {
      const maps = all.get(location)?.maps ?? [];
      const again = seen.without(new IntervalSet(seen.without(new IntervalSet(maps))));
      if (again.length > 0) repeated.set(location, again);
      seen.addAll(maps);
    }
  }
  const surplus = await survey(parts, [...repeated.keys()], { keys }, repeated);
  for (const location of repeated.keys()) {
    if (surplus.has(location)) subtract(all.get(location)!, surplus.get(location)!);
    else all.delete(location);
  }
  return all;
}

export async function heaviestKeys(parts: MeasureParts, shuffle: ShuffleState): Promise<HeavyKey[]> {
  const table = new Map<string, HeavyKey>();
  for (const { keys } of (await surveyShuffle(parts, shuffle, true)).values()) addHeavyKeys(table, keys);
  return heaviestFirst(table.values(), KEYS_LISTED).filter(({ records }) => records > 0);
}

/** Gives, for each of these partitions, the maps that wrote most to it, in no order. */
export async function feedsOf(
  parts: MeasureParts,
  shuffle: ShuffleState,
  partitions: number[],
): Promise<Map<number, Feed[]>> {
  const ranges = new Set(partitions.map((partition) => rangeOf(shuffle.shape, partition)));
  const locations = openLocations(shuffle).filter(({ range }) => ranges.has(range));
  const feeds = [...(await survey(parts, locations, { partitions })).values()].flatMap((one) => one.feeds);
  const distinct = new Map(feeds.map((feed) => [`${feed.partition} ${feed.map}`, feed]));
  return groupBy(distinct.values(), ({ partition }) => partition);
}

function survey(
  parts: MeasureParts,
  locations: readonly LocationState[],
  request: SurveyInit,
  only?: ReadonlyMap<LocationState, Interval[]>,
): Promise<Map<LocationState, Contents>> {
  return askCopies(
    parts,
    locations,
    (copies) => ({
      survey: {
        ...request,
        copies: copies.map(({ key, location }) => ({ key, maps: only?.get(location) ?? [] })),
      },
    }),
    ({ contents }) => contents,
  );
}

function subtract(whole: Contents, part: Contents): void {
  for (const measure of ['records', 'rawBytes'] as const)
    whole[measure] = whole[measure].map((size, at) => Math.max(0, size - (part[measure][at] ?? 0)));
  whole.keys.push(...part.keys.map((one) => ({ ...one, records: -one.records })));
}
