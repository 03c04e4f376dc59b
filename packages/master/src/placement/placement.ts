import { MAX_RANGE_PARTITIONS, MAX_RANGES } from '#common/protocol/limits';
import { distance, type Place } from '#common/runtime/place';

const RANGES_PER_STORE = 4;
/** A first copy also forwards, so it counts for a little more. That makes the role rotate among equals. */
const FIRST_COPY_COST = 1.25;
/** Worse than any distance. */
const AVOIDED_RANK = 10;

/** Where a worker is. `host` is its address. */
export interface Site extends Place {
  readonly host: string;
}

/** A store that can take new data. */
export interface Candidate extends Site {
  readonly store: string;
  readonly worker: string;
  readonly tags: readonly string[];
  readonly slots: number;
  readonly slotsUsed: number;
  /** Slots left under its worker's hard cap, or Infinity. */
  readonly workerSlotsLeft: number;
  readonly freeBytes: number;
  /** The share of its pool that is in use. */
  readonly load: number;
}

export interface Wish {
  readonly copies: number;
  /** The slots that each copy takes. */
  readonly slots: number;
  /** Workers to use only when no other will do. */
  readonly avoid?: ReadonlySet<string>;
  /** How far each is from where the first copy should be. */
  readonly farness?: (site: Site) => number;
  /** Copies that exist, from which the new ones keep away, as they do from each other. */
  readonly beside?: readonly Site[];
  readonly excludes?: (candidate: Candidate) => boolean;
}

export function rangeSizeFor(partitions: number, stores: number): number {
  const ranges = Math.min(MAX_RANGES, Math.max(1, stores) * RANGES_PER_STORE);
  return Math.min(MAX_RANGE_PARTITIONS, Math.ceil(partitions / ranges));
}

/** How much two copies would share: a rack, an address, or at worst a machine. */
function closeness(a: Site, b: Site): number {
  const sameRack = a.rack !== '' && a.rack === b.rack;
  return Number(sameRack) + 2 * Number(a.host === b.host) + 4 * Number(distance(a, b) === 0);
}

/** Deals locations out to stores, in proportion to their free slots, free space and idleness. */
export class Placement {
  readonly #stores: { readonly candidate: Candidate; readonly weight: number; dealt: number }[];
  readonly #slotsLeft = new Map<string, number>();

  /** `jitter` gives numbers from 0 to 1, so that small shuffles do not all pick the same store. */
  constructor(candidates: readonly Candidate[], jitter: () => number) {
    const mostFree = candidates.reduce((most, { freeBytes }) => Math.max(most, freeBytes), 1);
    this.#stores = candidates.map((candidate) => {
      const slots = Math.max(candidate.slots, 1);
      const bySlots = slots / (1 + candidate.slotsUsed / slots);
      const bySpace = Math.max(candidate.freeBytes / mostFree, 0.01);
      const weight = bySlots * bySpace * (1 - candidate.load / 2) * (1 + jitter() / 20);
      this.#slotsLeft.set(candidate.worker, candidate.workerSlotsLeft);
      return { candidate, weight, dealt: 0 };
    });
  }

  get workers(): number {
    return this.#slotsLeft.size;
  }

  get stores(): number {
    return this.#stores.length;
  }

  /** Stores on different workers: as many as wished, or as many as there are. */
  choose({ copies, slots, avoid, farness, beside = [], excludes }: Wish): Candidate[] {
    const chosen: Candidate[] = [];
    while (chosen.length < copies) {
      const others = [...beside, ...chosen];
      let best;
      let [bestRank, bestCost] = [Infinity, Infinity];
      for (const entry of this.#stores) {
        const cost = (entry.dealt + 1) / entry.weight;
        // Nothing ranks below 0, so most stores are passed over on cost alone.
        if (bestRank === 0 && cost >= bestCost) continue;
        const { candidate } = entry;
        let rank = others.length === 0 ? (farness?.(candidate) ?? 0) : 0;
        for (const other of others) rank = Math.max(rank, closeness(candidate, other));
        if (avoid?.has(candidate.worker)) rank += AVOIDED_RANK;
        if (rank > bestRank || (rank === bestRank && cost >= bestCost)) continue;
        if (this.#slotsLeft.get(candidate.worker)! < slots || excludes?.(candidate)) continue;
        if (!chosen.some(({ worker }) => worker === candidate.worker))
          [best, bestRank, bestCost] = [entry, rank, cost];
      }
      if (!best) break;
      best.dealt += chosen.length === 0 && copies > 1 ? FIRST_COPY_COST : 1;
      this.#slotsLeft.set(best.candidate.worker, this.#slotsLeft.get(best.candidate.worker)! - slots);
      chosen.push(best.candidate);
    }
    return chosen;
  }
}
