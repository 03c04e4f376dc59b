import { IntervalSet } from '#common/protocol/interval-set';
import type { Interval } from '#common/protocol/messages';
import { Column } from '../column.ts';

/** Has a set of stream positions for each attempt. Nearly every set is all of 0 to some n, and costs one number. */
export class Positions {
  readonly #lengths = new Column();
  readonly #withHoles = new Map<number, IntervalSet>();

  has(attempt: number, position: number): boolean {
    return this.#withHoles.get(attempt)?.has(position) ?? position < this.#lengths.get(attempt);
  }

  of(attempt: number): readonly Interval[] {
    const length = this.#lengths.get(attempt);
    return this.#withHoles.get(attempt)?.intervals ?? (length > 0 ? [{ from: 0, to: length }] : []);
  }

  add(attempt: number, from: number, to: number): void {
    const length = this.#lengths.get(attempt);
    if (from <= length && !this.#withHoles.has(attempt)) this.#lengths.set(attempt, Math.max(length, to));
    else this.#change(attempt, (set) => set.add(from, to));
  }

  remove(attempt: number, from: number, to: number): void {
    this.#change(attempt, (set) => set.remove(from, to));
  }

  clear(): void {
    this.#lengths.clear();
    this.#withHoles.clear();
  }

  #change(attempt: number, change: (set: IntervalSet) => void): void {
    const set = this.#withHoles.get(attempt) ?? new IntervalSet(this.of(attempt));
    change(set);
    this.#lengths.set(attempt, set.prefix);
    if (set.intervals.length > Math.sign(set.prefix)) this.#withHoles.set(attempt, set);
    else this.#withHoles.delete(attempt);
  }
}
