import { getOrAdd } from '#common/collections';
import type { ShuffleState } from '../state/entities.ts';

/** So many revives of a range in a row are not held back: a few faults at once may each need one. */
const FREE_REVIVES = 3;
const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 4000;
/** A location that lasts this long ends the row. */
const CALM_MS = 8000;

/**
 * Spaces out the revives that failures cause. Writers that each cannot reach a different worker would otherwise take
 * a range from each other as fast as they can ask. Paced, they take turns.
 */
export class RevivePace {
  readonly #rows = new WeakMap<
    ShuffleState,
    Map<number, { readonly length: number; readonly lastAt: number }>
  >();

  /** When the range may be revived next. */
  nextAt(shuffle: ShuffleState, range: number): number {
    const row = this.#rows.get(shuffle)?.get(range);
    if (!row || row.length < FREE_REVIVES) return -Infinity;
    return row.lastAt + Math.min(FIRST_PAUSE_MS * 2 ** (row.length - FREE_REVIVES), MAX_PAUSE_MS);
  }

  revived(shuffle: ShuffleState, range: number, now: number): void {
    const rows = getOrAdd(this.#rows, shuffle, () => new Map());
    const row = rows.get(range);
    rows.set(range, { length: row && now - row.lastAt < CALM_MS ? row.length + 1 : 1, lastAt: now });
  }
}
