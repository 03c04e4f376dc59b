import { MAX_RANGE_PARTITIONS, MAX_RANGES } from '#common/protocol/limits';

const RANGES_PER_STORE = 4;
/** A first copy also forwards, so it counts for a little more. That makes the role rotate among equals. */
const FIRST_COPY_COST = 1.25;

/** A store that can take new data. */
export interface Candidate {
  readonly store: string;
  readonly worker: string;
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
  readonly excludes?: (candidate: Candidate) => boolean;
}

export function rangeSizeFor(partitions: number, stores: number): number {
  const ranges = Math.min(MAX_RANGES, Math.max(1, stores) * RANGES_PER_STORE);
  return Math.min(MAX_RANGE_PARTITIONS, Math.ceil(partitions / ranges));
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
  choose({ copies, slots, avoid, excludes }: Wish): Candidate[] {
    const chosen: Candidate[] = [];
    while (chosen.length < copies) {
      let best;
      let bestCost = Infinity;
      for (const entry of this.#stores) {
        const { candidate } = entry;
        const cost = (entry.dealt + 1) / entry.weight + (avoid?.has(candidate.worker) ? 1e9 : 0);
        if (cost >= bestCost || this.#slotsLeft.get(candidate.worker)! < slots || excludes?.(candidate))
          continue;
        if (!chosen.some(({ worker }) => worker === candidate.worker)) [best, bestCost] = [entry, cost];
      }
      if (!best) break;
      best.dealt += chosen.length === 0 && copies > 1 ? FIRST_COPY_COST : 1;
      this.#slotsLeft.set(best.candidate.worker, this.#slotsLeft.get(best.candidate.worker)! - slots);
      chosen.push(best.candidate);
    }
    return chosen;
  }
}
