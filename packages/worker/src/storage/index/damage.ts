import { getOrAdd } from '#common/collections';
import { IntervalSet } from '#common/protocol/interval-set';

/** Has what a scrub could not read back, by block. Neighbours are one interval, so even a lost file costs little. */
export class Damage {
  readonly #pages = new Map<object, IntervalSet>();
  readonly #data = new Map<object, IntervalSet>();

  get empty(): boolean {
    return this.#pages.size + this.#data.size === 0;
  }

  addPage(block: object, number: number): void {
    getOrAdd(this.#pages, block, () => new IntervalSet()).add(number);
  }

  addBatch(block: object, offset: number, sizeBytes: number): void {
    getOrAdd(this.#data, block, () => new IntervalSet()).add(offset, offset + sizeBytes);
  }

  hasPage(block: object, number: number): boolean {
    return this.#pages.get(block)?.has(number) ?? false;
  }

  hasBatch(block: object, offset: number): boolean {
    return this.#data.get(block)?.has(offset) ?? false;
  }

  /** Says whether some of the damage to this block is not in `known`. */
  exceeds(block: object, known = new Damage()): boolean {
    const exceeds = (own: IntervalSet | undefined, theirs: IntervalSet | undefined): boolean => {
      const unknown = new IntervalSet(own?.intervals);
      unknown.removeAll(theirs?.intervals ?? []);
      return !unknown.empty;
    };
    return (
      exceeds(this.#pages.get(block), known.#pages.get(block)) ||
      exceeds(this.#data.get(block), known.#data.get(block))
    );
  }
}
