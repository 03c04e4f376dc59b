import type { LineSink } from './line-writer.ts';

const KEY_BYTES = 6;
const INSERTION_SORT_LINES = 12;

/**
 * Holds lines in fixed memory and gives them back in byte order.
 *
 * The sort is a multikey quicksort. Lines that agree up to some depth are ordered by a numeric key of their
 * next six bytes, so comparisons run over one dense array and a shared prefix is read only once.
 */
export class LineBuffer {
  readonly #bytes: Uint8Array;
  /** Line `n` is `bytes[starts[n], starts[n + 1])`. */
  readonly #starts: Uint32Array;
  readonly #order: Uint32Array;
  readonly #keys: Float64Array;
  #count = 0;

  constructor(capacityBytes: number, capacityLines: number) {
    this.#bytes = new Uint8Array(capacityBytes);
    this.#starts = new Uint32Array(capacityLines + 1);
    this.#order = new Uint32Array(capacityLines);
    this.#keys = new Float64Array(capacityLines);
  }

  get count(): number {
    return this.#count;
  }

  /** Copies the line, or returns false if there is no room for it. */
  tryAdd(line: Uint8Array): boolean {
    const count = this.#count;
    const start = this.#starts[count] as number;
    if (count === this.#order.length || start + line.length > this.#bytes.length) return false;
    this.#bytes.set(line, start);
    this.#starts[count + 1] = start + line.length;
    this.#order[count] = count;
    this.#count = count + 1;
    return true;
  }

  /** Gives every line to `sink` in order, and is empty afterwards. */
  drainSorted(sink: LineSink): void {
    this.#sort();
    for (let index = 0; index < this.#count; index++) {
      const line = this.#order[index] as number;
      sink.add(this.#bytes, this.#starts[line] as number, this.#starts[line + 1] as number);
    }
    this.clear();
  }

  clear(): void {
    this.#count = 0;
  }

  #sort(): void {
    // Triples of (from, to, depth) whose keys are loaded. Recursion would overflow on a long shared prefix.
    const pending: number[] = [];
    this.#loadKeys(0, this.#count, 0, pending);
    while (pending.length > 0) {
      const depth = pending.pop() as number;
      const to = pending.pop() as number;
      const from = pending.pop() as number;
      if (to - from <= INSERTION_SORT_LINES) this.#insertionSort(from, to, depth, pending);
      else this.#partition(from, to, depth, pending);
    }
  }

  /** A key is six bytes, zero-padded, then how many of them are real: so "a" sorts before "a\0". */
  #loadKeys(from: number, to: number, depth: number, pending: number[]): void {
    const bytes = this.#bytes;
    for (let index = from; index < to; index++) {
      const line = this.#order[index] as number;
      const start = (this.#starts[line] as number) + depth;
      const length = Math.min((this.#starts[line + 1] as number) - start, KEY_BYTES);
      let key = 0;
      for (let at = 0; at < KEY_BYTES; at++)
        key = key * 256 + (at < length ? (bytes[start + at] as number) : 0);
      this.#keys[index] = key * 8 + length;
    }
    pending.push(from, to, depth);
  }

  /** Lines with equal keys are in order if they end within the key, and else need the next one. */
  #descend(from: number, to: number, depth: number, pending: number[]): void {
    if (to - from > 1 && (this.#keys[from] as number) % 8 === KEY_BYTES) {
      this.#loadKeys(from, to, depth + KEY_BYTES, pending);
    }
  }

  #partition(from: number, to: number, depth: number, pending: number[]): void {
    // A random pivot leaves no input that is reliably quadratic.
    const pivot = this.#keys[from + Math.floor(Math.random() * (to - from))] as number;
    const equalFrom = this.#moveBelow(from, to, pivot);
    const equalTo = this.#moveBelow(equalFrom, to, pivot + 1);
    if (to - equalTo > 1) pending.push(equalTo, to, depth);
    if (equalFrom - from > 1) pending.push(from, equalFrom, depth);
    this.#descend(equalFrom, equalTo, depth, pending);
  }

  /** Moves keys below `limit` to the front and returns where they end. It always swaps, to save a branch. */
  #moveBelow(from: number, to: number, limit: number): number {
    const keys = this.#keys;
    const order = this.#order;
    let end = from;
    for (let index = from; index < to; index++) {
      const key = keys[index] as number;
      const line = order[index] as number;
      keys[index] = keys[end] as number;
      order[index] = order[end] as number;
      keys[end] = key;
      order[end] = line;
      end += Number(key < limit);
    }
    return end;
  }

  #insertionSort(from: number, to: number, depth: number, pending: number[]): void {
    const keys = this.#keys;
    const order = this.#order;
    for (let index = from + 1; index < to; index++) {
      const key = keys[index] as number;
      const line = order[index] as number;
      let at = index;
      for (; at > from && (keys[at - 1] as number) > key; at--) {
        keys[at] = keys[at - 1] as number;
        order[at] = order[at - 1] as number;
      }
      keys[at] = key;
      order[at] = line;
    }
    for (let start = from, end = from + 1; end <= to; end++) {
      if (end < to && keys[end] === keys[start]) continue;
      this.#descend(start, end, depth, pending);
      start = end;
    }
  }
}
