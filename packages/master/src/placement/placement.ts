import { firstIndex } from '#common/collections';
import { MAX_RANGE_PARTITIONS, MAX_RANGES } from '#common/protocol/limits';
import { distance, type Place } from '#common/runtime/place';
import { type Fitness, weigher } from './weights.ts';

const RANGES_PER_STORE = 4;
/** Each map sends a manifest to every range, so a shuffle gets more only in order to reach more stores. */
const USUAL_RANGES = 256;
/** A first copy also forwards, so it counts for a little more. That makes the role rotate among equals. */
const FIRST_COPY_COST = 1.25;
/** This rank is worse than any distance. */
const AVOIDED_RANK = 10;
/** Writers never talk to a second copy, so their troubles must not cost it a host or a rack of its own. */
const AVOIDED_SECOND_RANK = 0.5;
/** A pair whose link works one way only cannot mend each other. */
const HALF_LINK_RANK = 20;
/** Nobody knows which end of a broken link is at fault, so the workers with most of them are used last among equals. */
const SUSPECT_RANK = 0.1;

/** Where a worker is. `host` is its address. */
export interface Site extends Place {
  readonly host: string;
}

/** A store that can take new data. */
export interface Candidate extends Site, Fitness {
  readonly store: string;
  readonly worker: string;
  readonly tags: readonly string[];
  /** Slots left under its worker's hard cap, or Infinity. */
  readonly workerSlotsLeft: number;
  /** The incarnation is that of the store's thread. */
  readonly incarnation: string;
  /** The threads that its worker cannot reach, by incarnation. */
  readonly unreachable: ReadonlyMap<string, unknown>;
}

export interface PlacementRequest {
  readonly copies: number;
  /** The slots that each copy takes. */
  readonly slots: number;
  /** Workers that have failed the caller, which are used only when no other will do. */
  readonly avoid?: ReadonlySet<string>;
  /** Workers that have failed other writers of the shuffle, which come next to last as the first copy. */
  readonly avoidFirst?: ReadonlySet<string>;
  /** How far each is from where the first copy should be. */
  readonly hintDistance?: (site: Site) => number;
  /** Copies that exist, from which the new ones keep away, as they do from each other. */
  readonly beside?: readonly Site[];
  readonly excludes?: (candidate: Candidate) => boolean;
}

/** A shuffle has no use for more stores than it has maps to fill them. */
export function rangeSizeFor(partitions: number, stores: number, maps = Infinity): number {
  const wanted = Math.max(USUAL_RANGES, Math.min(stores, maps));
  const ranges = Math.min(MAX_RANGES, wanted, Math.max(1, stores) * RANGES_PER_STORE);
  return Math.min(MAX_RANGE_PARTITIONS, Math.ceil(partitions / ranges));
}

/** How much two copies would share: a rack, an address, or at worst a machine. */
export function closeness(a: Site, b: Site): number {
  const sameRack = a.rack !== '' && a.rack === b.rack;
  return Number(sameRack) + 2 * Number(a.host === b.host) + 4 * Number(distance(a, b) === 0);
}

interface Entry {
  readonly candidate: Candidate;
  readonly weight: number;
  dealt: number;
}

function costOf({ dealt, weight }: Entry): number {
  return (dealt + 1) / weight;
}

/** Deals locations out to stores, in proportion to their weights. */
export class Placement {
  /** The store that it costs least to deal to comes first. */
  readonly #stores: Entry[];
  /** No second copy can rank lower than this, which is more than 0 in a cluster of one rack. */
  readonly #leastCloseness: number;
  readonly #slotsLeft = new Map<string, number>();
  /** How many broken links each worker is an end of. */
  readonly #brokenLinks: ReadonlyMap<string, number>;

  /** `jitter` gives numbers from 0 to 1, so that small shuffles do not all pick the same store. */
  constructor(candidates: readonly Candidate[], jitter: () => number) {
    this.#brokenLinks = countBrokenLinks(candidates);
    const weigh = weigher(candidates);
    this.#stores = candidates.map((candidate) => {
      const weight = weigh(candidate) * (1 + jitter() / 20);
      this.#slotsLeft.set(candidate.worker, candidate.workerSlotsLeft);
      return { candidate, weight, dealt: 0 };
    });
    this.#stores.sort((a, b) => costOf(a) - costOf(b));
    this.#leastCloseness = Number(
      candidates.every(({ rack }) => rack !== '' && rack === candidates[0]!.rack),
    );
  }

  get workers(): number {
    return this.#slotsLeft.size;
  }

  get stores(): number {
    return this.#stores.length;
  }

  get hasBrokenLinks(): boolean {
    return this.#brokenLinks.size > 0;
  }

  /** Stores on different workers: as many as wished, or as many as there are. */
  choose({
    copies,
    slots,
    avoid,
    avoidFirst,
    hintDistance,
    beside = [],
    excludes,
  }: PlacementRequest): Candidate[] {
    const chosen: Candidate[] = [];
    while (chosen.length < copies) {
      const others = [...beside, ...chosen];
      let best;
      let bestRank = Infinity;
      const leastRank = chosen.length > 0 ? this.#leastCloseness : 0;
      for (const entry of this.#stores) {
        if (bestRank <= leastRank) break;
        const { candidate } = entry;
        let rank = others.length === 0 ? (hintDistance?.(candidate) ?? 0) : 0;
        for (const other of others) rank = Math.max(rank, closeness(candidate, other));
        if (avoid?.has(candidate.worker)) rank += others.length === 0 ? AVOIDED_RANK : AVOIDED_SECOND_RANK;
        if (others.length === 0 && avoidFirst?.has(candidate.worker)) rank += AVOIDED_RANK / 2;
        if (this.hasBrokenLinks) rank += this.#linkRank(candidate, chosen[0]);
        if (rank >= bestRank) continue;
        if (this.#slotsLeft.get(candidate.worker)! < slots || excludes?.(candidate)) continue;
        if (!chosen.some(({ worker }) => worker === candidate.worker)) [best, bestRank] = [entry, rank];
      }
      if (!best) break;
      this.#deal(best, chosen.length === 0 && copies > 1 ? FIRST_COPY_COST : 1);
      this.#slotsLeft.set(best.candidate.worker, this.#slotsLeft.get(best.candidate.worker)! - slots);
      chosen.push(best.candidate);
    }
    return chosen[1] && !reaches(chosen[0]!, chosen[1]) ? chosen.reverse() : chosen;
  }

  #deal(entry: Entry, amount: number): void {
    const stores = this.#stores;
    stores.splice(stores.indexOf(entry), 1);
    entry.dealt += amount;
    stores.splice(
      firstIndex(stores.length, (at) => costOf(stores[at]!) > costOf(entry)),
      0,
      entry,
    );
  }

  #linkRank(candidate: Candidate, first: Candidate | undefined): number {
    const ways = first ? Number(reaches(first, candidate)) + Number(reaches(candidate, first)) : 2;
    const suspicion = SUSPECT_RANK * Math.min(this.#brokenLinks.get(candidate.worker) ?? 0, 9);
    return ways === 0 ? Infinity : suspicion + (ways === 1 ? HALF_LINK_RANK : 0);
  }
}

function reaches(from: Candidate, to: Candidate): boolean {
  return !from.unreachable.has(to.incarnation);
}

function countBrokenLinks(candidates: readonly Candidate[]): Map<string, number> {
  const counts = new Map<string, number>();
  const reporting = new Map(
    candidates.filter(({ unreachable }) => unreachable.size > 0).map((one) => [one.worker, one]),
  );
  if (reporting.size === 0) return counts;
  const workerOf = new Map(candidates.map(({ incarnation, worker }) => [incarnation, worker]));
  for (const [from, { unreachable }] of reporting) {
    for (const to of new Set([...unreachable.keys()].flatMap((thread) => workerOf.get(thread) ?? [])))
      for (const end of [from, to]) counts.set(end, (counts.get(end) ?? 0) + 1);
  }
  return counts;
}
