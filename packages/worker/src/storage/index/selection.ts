import { firstIndex } from '#common/collections';
import type { Attempts } from '../copies/attempts.ts';
import type { BatchList } from './batch-list.ts';

/** Says which of a copy's batches a plan should have. */
export interface Selection {
  readonly wants: (batches: BatchList, row: number) => boolean;
  /** With this, only what these attempts wrote is looked at, so the cost does not grow with the others. */
  readonly few?: FewAttempts | undefined;
}

export const EVERYTHING: Selection = { wants: () => true };

export class FewAttempts {
  /** The numbers ascend. */
  readonly numbers: Uint32Array;
  readonly #maps: Uint32Array;

  constructor(numbers: readonly number[], attempts: Pick<Attempts, 'mapOf'>) {
    this.numbers = Uint32Array.from(new Set(numbers)).sort();
    this.#maps = this.numbers.map((attempt) => attempts.mapOf(attempt)).sort();
  }

  hasAttemptWithin(lowest: number, highest: number): boolean {
    return hasWithin(this.numbers, lowest, highest);
  }

  hasMapWithin(lowest: number, highest: number): boolean {
    return hasWithin(this.#maps, lowest, highest);
  }
}

function hasWithin(sorted: Uint32Array, lowest: number, highest: number): boolean {
  if (sorted.length === 0 || highest < sorted[0]! || lowest > sorted[sorted.length - 1]!) return false;
  return sorted[firstIndex(sorted.length, (index) => sorted[index]! >= lowest)]! <= highest;
}
