import { getOrAdd } from '#common/collections';

/** One attempt's pushes to one copy. */
interface Attempt {
  readonly map: number;
  readonly hasManifest: boolean;
  sizeBytes: number;
}

/**
 * The attempts that count in one copy's sizes and quotas. Only one attempt of a map can win, and a worker is never
 * told which, nor that a task has died. So it counts one that has finished, and else the largest. A retry then costs
 * nothing until it has outgrown the attempt before it.
 */
export class CountedAttempts {
  sizeBytes = 0;
  /** The version rises when another attempt of some map comes to count, which outdates sums by partition. */
  version = 0;
  readonly #counted = new Map<number, Attempt>();
  /** The other attempts of the few maps that have any. */
  readonly #others = new Map<number, Set<Attempt>>();

  /** The first attempt of a map counts even before it has pushed. */
  includes(map: number, attempt: Attempt | undefined): boolean {
    const counted = this.#counted.get(map);
    return !counted || counted === attempt;
  }

  /** How much of a push of `sizeBytes` would count. */
  costOf(map: number, attempt: Attempt | undefined, sizeBytes: number): number {
    const counted = this.#counted.get(map);
    if (!counted || counted === attempt) return sizeBytes;
    return counted.hasManifest ? 0 : Math.max(0, (attempt?.sizeBytes ?? 0) + sizeBytes - counted.sizeBytes);
  }

  grow(attempt: Attempt, sizeBytes: number): void {
    attempt.sizeBytes += sizeBytes;
    const counted = getOrAdd(this.#counted, attempt.map, () => attempt);
    if (counted === attempt) {
      this.sizeBytes += sizeBytes;
      return;
    }
    const others = getOrAdd(this.#others, attempt.map, () => new Set<Attempt>()).add(attempt);
    if (rank(attempt, counted) <= 0) return;
    others.add(counted);
    this.#replace(counted, attempt);
  }

  remove(attempt: Attempt): void {
    const others = this.#others.get(attempt.map);
    if (this.#counted.get(attempt.map) === attempt)
      this.#replace(attempt, [...(others ?? [])].sort(rank).at(-1));
    else others?.delete(attempt);
    if (others?.size === 0) this.#others.delete(attempt.map);
  }

  #replace(counted: Attempt, next: Attempt | undefined): void {
    this.sizeBytes += (next?.sizeBytes ?? 0) - counted.sizeBytes;
    this.version++;
    this.#counted.delete(counted.map);
    if (!next) return;
    this.#counted.set(next.map, next);
    this.#others.get(next.map)!.delete(next);
  }
}

function rank(a: Attempt, b: Attempt): number {
  return Number(a.hasManifest) - Number(b.hasManifest) || a.sizeBytes - b.sizeBytes;
}
