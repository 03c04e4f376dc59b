import type { Winner } from '#common/protocol/messages';

/** This process's copy of a shuffle's winner log, reduced to each map's latest entry. */
export class Winners {
  highestMap = -1;
  /** The map of each entry. */
  readonly #log: number[] = [];
  readonly #attempts = new Map<number, string>();
  readonly #lost = new Set<number>();

  /** Entries taken in so far. */
  get length(): number {
    return this.#log.length;
  }

  get committed(): number {
    return this.#attempts.size;
  }

  /** Gives undefined for a map that has not committed, or is lost. */
  attemptOf(map: number): string | undefined {
    return this.#attempts.get(map);
  }

  /** Those of the entries from `index` on. */
  mapsSince(index: number): number[] {
    return this.#log.slice(index);
  }

  standingMaps(): number[] {
    return [...this.#attempts.keys()].sort((a, b) => a - b);
  }

  lostMaps(): number[] {
    return [...this.#lost].sort((a, b) => a - b);
  }

  /** The maps from `from` up to `to` that have no winner. */
  pending(from: number, to: number): number[] {
    const pending = [];
    for (let map = from; map < to; map++) if (!this.#attempts.has(map)) pending.push(map);
    return pending;
  }

  /** Takes the entries from index `from` on. Overlapping replies are harmless. */
  extend(from: number, entries: readonly Winner[]): void {
    for (const { map, attempt, lost } of entries.slice(this.length - from)) {
      if (lost) {
        this.#attempts.delete(map);
        this.#lost.add(map);
      } else {
        this.#attempts.set(map, attempt);
        this.#lost.delete(map);
      }
      this.highestMap = Math.max(this.highestMap, map);
      this.#log.push(map);
    }
  }
}
