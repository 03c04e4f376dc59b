import { firstIndex } from '../collections.ts';
import type { Interval } from './messages.ts';

/** A set of whole numbers kept as sorted, separate intervals. Adding at the end takes constant time. */
export class IntervalSet {
  #intervals: Interval[] = [];

  constructor(intervals: Iterable<Interval> = []) {
    this.addAll(intervals);
  }

  get intervals(): readonly Interval[] {
    return this.#intervals;
  }

  get empty(): boolean {
    return this.#intervals.length === 0;
  }

  /** The largest n for which the set holds all of 0 to n - 1. */
  get prefix(): number {
    const first = this.#intervals[0];
    return first?.from === 0 ? first.to : 0;
  }

  has(value: number): boolean {
    if (this.#intervals.length === 0) return false;
    return (this.#intervals[this.#firstEndingAfter(value)]?.from ?? Infinity) <= value;
  }

  add(from: number, to = from + 1): void {
    if (from >= to) return;
    const last = this.#intervals.at(-1);
    if (last?.to === from) {
      this.#intervals[this.#intervals.length - 1] = { from: last.from, to };
      return;
    }
    if (from > (last?.to ?? -1)) {
      this.#intervals.push({ from, to });
      return;
    }
    const start = this.#firstEndingAfter(from - 1);
    const touched = this.#spliceFrom(start, to + 1);
    this.#intervals.splice(start, 0, {
      from: Math.min(from, touched[0]?.from ?? from),
      to: Math.max(to, touched.at(-1)?.to ?? to),
    });
  }

  remove(from: number, to = from + 1): void {
    if (from >= to) return;
    const touched = this.#spliceFrom(this.#firstEndingAfter(from), to);
    this.add(touched[0]?.from ?? from, from);
    this.add(to, touched.at(-1)?.to ?? to);
  }

  /** Building the set again keeps this from being quadratic when many fall between others. */
  addAll(intervals: Iterable<Interval>): void {
    const all = [...this.#intervals, ...intervals].sort((a, b) => a.from - b.from);
    this.#intervals = [];
    for (const { from, to } of all) this.add(from, to);
  }

  removeAll(intervals: Iterable<Interval>): void {
    this.#intervals = this.without(new IntervalSet(intervals));
  }

  /** Gives what this has and the other lacks, in one pass over both. */
  without(other: IntervalSet): Interval[] {
    const left: Interval[] = [];
    let next = 0;
    for (const interval of this.#intervals) {
      let { from } = interval;
      for (let cut; (cut = other.#intervals[next]) && cut.from < interval.to; next++) {
        if (cut.from > from) left.push({ from, to: cut.from });
        from = Math.max(from, cut.to);
        if (cut.to > interval.to) break;
      }
      if (from < interval.to) left.push({ from, to: interval.to });
    }
    return left;
  }

  /** Takes out the intervals from `start` on that begin before `limit`. */
  #spliceFrom(start: number, limit: number): Interval[] {
    let end = start;
    while ((this.#intervals[end]?.from ?? Infinity) < limit) end++;
    return this.#intervals.splice(start, end - start);
  }

  #firstEndingAfter(value: number): number {
    return firstIndex(this.#intervals.length, (index) => this.#intervals[index]!.to > value);
  }
}
