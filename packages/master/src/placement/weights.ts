import { groupBy } from '#common/collections';

/**
 * A store of a faster kind is dealt this many times as much. That is all of a shuffle where the kinds are equal in
 * number, and a sixth of it for one SSD among fifty HDDs.
 */
const FASTER_KIND_FACTOR = 10;
/** Between these shares of its room the advantage fades, so that the locations that it has can still grow. */
const SPILL = { from: 0.6, to: 0.9 };
/** It also fades between these shares of the pool, which fills that far only when flushes fall behind. */
const BACKLOG = { from: 0.5, to: 1 };
/** Like disks measure this many times apart, by how busy their hosts are and by what they had to sync. */
const SPEED_TOLERANCE = 3;
/** A slow store still gets enough to show that it has recovered. */
const LEAST_BY_SPEED = 1 / 4;
const LEAST_BY_SPACE = 0.01;

/** The fastest comes first. */
const KINDS = ['memory', 'ssd', 'hdd'];

/** What a store's weight depends on. */
export interface Fitness {
  readonly slots: number;
  readonly slotsUsed: number;
  /** memory, ssd or hdd, or empty if that is not known. */
  readonly kind: string;
  readonly freeBytes: number;
  readonly storedBytes: number;
  /** Bytes a second, or 0 if that is not known. */
  readonly writeSpeed: number;
  /** The share of its pool that is in use. */
  readonly load: number;
}

/** What the stores of one kind are measured against. */
interface Tier {
  readonly factor: number;
  /** The most that a store of this kind or a faster one has. */
  readonly mostFreeBytes: number;
  readonly usualSpeed: number;
}

/** Gives the function that says how much of the new data each of these stores should get. */
export function weigher(stores: readonly Fitness[]): (store: Fitness) => number {
  // An unknown disk counts as the best that is known, so it never loses by being unknown.
  const unknownAs = stores.some(({ kind }) => kind === 'ssd') ? 'ssd' : 'hdd';
  const kindOf = ({ kind }: Fitness): string => (KINDS.includes(kind) ? kind : unknownAs);
  const byKind = groupBy(stores, kindOf);
  const tiers = new Map<string, Tier>();
  let mostFreeBytes = 1;
  for (const kind of KINDS.filter((one) => byKind.has(one))) {
    const alike = byKind.get(kind)!;
    mostFreeBytes = alike.reduce((most, { freeBytes }) => Math.max(most, freeBytes), mostFreeBytes);
    const factor = FASTER_KIND_FACTOR ** (byKind.size - tiers.size - 1);
    tiers.set(kind, { factor, mostFreeBytes, usualSpeed: medianSpeed(alike) });
  }

  return (store) => {
    const { freeBytes, storedBytes, writeSpeed, load } = store;
    const tier = tiers.get(kindOf(store))!;
    const slots = Math.max(store.slots, 1);
    const bySlots = slots / (1 + store.slotsUsed / slots);
    const plain = Math.max(freeBytes / mostFreeBytes, LEAST_BY_SPACE);
    const preferred = tier.factor * Math.max(freeBytes / tier.mostFreeBytes, LEAST_BY_SPACE);
    const advantage = fade(1 - freeBytes / Math.max(freeBytes + storedBytes, 1), SPILL) * fade(load, BACKLOG);
    const bySpace = plain + (preferred - plain) * advantage;
    const bySpeed = writeSpeed ? clamp((SPEED_TOLERANCE * writeSpeed) / tier.usualSpeed, LEAST_BY_SPEED) : 1;
    return bySlots * bySpace * (1 - load / 2) * bySpeed;
  };
}

/** Of two it gives the faster. */
function medianSpeed(stores: readonly Fitness[]): number {
  const speeds = stores.map(({ writeSpeed }) => writeSpeed).filter((speed) => speed > 0);
  return Float64Array.from(speeds).sort()[speeds.length >> 1] ?? 0;
}

/** Falls from 1 to 0 as the share goes through the span. */
function fade(share: number, { from, to }: typeof SPILL): number {
  return clamp((to - share) / (to - from), 0);
}

function clamp(share: number, least: number): number {
  return Math.max(least, Math.min(share, 1));
}
