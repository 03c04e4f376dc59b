import { ShoalError } from '#common/errors';
import type { CommitRequest, Winner } from '#common/protocol/messages';

export interface CommitDecision {
  readonly won: boolean;
  /** What to append, if anything changes. */
  readonly entry?: Winner;
  /** The entry replaces a lost map by different output. */
  readonly changed?: boolean;
}

/** One shuffle's winners, as a numbered log in which a later entry for a map replaces an earlier one. */
export class WinnerLog {
  readonly entries: Winner[] = [];
  /** Each record of the store ends at one of these entries. One with several is a run. */
  readonly recordEnds: number[] = [];
  readonly #current = new Map<number, Winner>();
  readonly #lost = new Set<number>();
  #highestMap = -1;

  /** Maps whose winner is not lost. */
  get committed(): number {
    return this.#current.size - this.#lost.size;
  }

  get highestMap(): number {
    return this.#highestMap;
  }

  standing(): Winner[] {
    return [...this.#current.values()].filter(({ lost }) => !lost);
  }

  lostMaps(): number[] {
    return [...this.#lost].sort((a, b) => a - b);
  }

  /** Whether `winner` still stands, so that a late report of its loss cannot remove its replacement. */
  stands(winner: Winner): boolean {
    return this.#current.get(winner.map) === winner && !winner.lost;
  }

  decide({ shuffle, map, attempt, fingerprint, allowChange }: CommitRequest): CommitDecision {
    const current = this.#current.get(map);
    const entry = { map, attempt, fingerprint, lost: false };
    if (!current) return { won: true, entry };
    // A repeated commit learns that it won, but does not bring back an attempt that has been lost since.
    if (current.attempt === attempt) return { won: true };
    if (!current.lost) return { won: false };
    const changed = current.fingerprint !== fingerprint;
    if (changed && !allowChange) {
      throw new ShoalError(
        'OUTPUT_CHANGED',
        `this run of map ${map} of shuffle ${shuffle} wrote other records than the lost one did. To accept ` +
          'them, commit with allowChange, and repeat every read of the shuffle that has already been made',
      );
    }
    return { won: true, entry, changed };
  }

  append(entry: Winner): void {
    this.entries.push(entry);
    this.#current.set(entry.map, entry);
    if (entry.lost) this.#lost.add(entry.map);
    else this.#lost.delete(entry.map);
    this.#highestMap = Math.max(this.#highestMap, entry.map);
  }
}
