import { KIB } from '#common/protocol/limits';
import { type Layout, view } from './layout.ts';

export const BATCH_RECORDS = 1024;
const KEY_BYTES = 6;
const INSERTION_SORT_RECORDS = 12;
/** Its start, its place in the order, and a numeric key. */
export const RECORD_OVERHEAD_BYTES = 16;
/** A tiny read allocates only this much. Past it the whole budget is reserved, which costs only the pages used. */
const FIRST_BYTES = 64 * KIB;

/**
 * Holds records within a budget, and gives them back in the byte order of their keys. Equal keys keep their order.
 *
 * The sort is a multikey quicksort. Keys that agree up to some depth are ordered by a number made of their next six
 * bytes, so comparisons run over one dense array and a shared prefix is read only once.
 */
export class SortBuffer {
  readonly #layout: Layout;
  readonly #budgetBytes: number;
  #bytes: Uint8Array;
  /** Record `n` is `bytes[starts[n], starts[n + 1])`. */
  #starts: Uint32Array = new Uint32Array(FIRST_BYTES / RECORD_OVERHEAD_BYTES);
  #order = new Uint32Array(0);
  #keys = new Float64Array(0);
  #count = 0;

  constructor(layout: Layout, budgetBytes: number) {
    this.#layout = layout;
    this.#budgetBytes = budgetBytes;
    this.#bytes = new Uint8Array(Math.min(FIRST_BYTES, budgetBytes));
  }

  get count(): number {
    return this.#count;
  }

  /** Copies the record, or returns false if there is no room for it. */
  tryAdd(record: Uint8Array): boolean {
    const count = this.#count + 1;
    const start = this.#starts[count - 1] as number;
    const end = start + record.length;
    if (end + count * RECORD_OVERHEAD_BYTES > this.#budgetBytes) return false;
    if (end > this.#bytes.length || count === this.#starts.length) this.#grow();
    this.#bytes.set(record, start);
    this.#starts[count] = end;
    this.#count = count;
    return true;
  }

  /** Gives views, which the next `tryAdd` may overwrite. It is empty afterwards. */
  *drainSorted(): Generator<Uint8Array[], void> {
    const count = this.#count;
    const order = (this.#order = new Uint32Array(count));
    for (let index = 0; index < count; index++) order[index] = index;
    this.#keys = new Float64Array(count);
    this.#sort();
    this.#count = 0;
    for (let from = 0; from < count; from += BATCH_RECORDS)
      yield this.#views(order.subarray(from, from + BATCH_RECORDS));
  }

  #views(records: Uint32Array): Uint8Array[] {
    const views = [];
    for (const record of records)
      views.push(view(this.#bytes, this.#starts[record] as number, this.#starts[record + 1] as number));
    return views;
  }

  #grow(): void {
    const [bytes, starts] = [this.#bytes, this.#starts];
    this.#bytes = new Uint8Array(this.#budgetBytes);
    this.#bytes.set(bytes);
    this.#starts = new Uint32Array(
      Math.max(starts.length, Math.floor(this.#budgetBytes / RECORD_OVERHEAD_BYTES) + 1),
    );
    this.#starts.set(starts);
  }

  #sort(): void {
    // Triples of (from, to, depth) whose keys are loaded. Recursion would overflow on a long shared prefix.
    const pending: number[] = [];
    this.#loadKeys(0, this.#count, 0, pending);
    while (pending.length > 0) {
      const depth = pending.pop() as number;
      const to = pending.pop() as number;
      const from = pending.pop() as number;
      if (to - from <= INSERTION_SORT_RECORDS) this.#insertionSort(from, to, depth, pending);
      else this.#partition(from, to, depth, pending);
    }
  }

  /** A key is six bytes, zero-padded, then how many of them are real: so "a" sorts before "a\0". */
  #loadKeys(from: number, to: number, depth: number, pending: number[]): void {
    const bytes = this.#bytes;
    for (let index = from; index < to; index++) {
      const record = this.#order[index] as number;
      const recordStart = this.#starts[record] as number;
      const start = this.#layout.keyStart(bytes, recordStart) + depth;
      const end = this.#layout.keyEnd(bytes, recordStart, this.#starts[record + 1] as number);
      const length = Math.min(end - start, KEY_BYTES);
      let key = 0;
      for (let at = 0; at < KEY_BYTES; at++)
        key = key * 256 + (at < length ? (bytes[start + at] as number) : 0);
      this.#keys[index] = key * 8 + length;
    }
    pending.push(from, to, depth);
  }

  /** Records with equal numbers have equal keys if those end within the number, and else need the next one. */
  #descend(from: number, to: number, depth: number, pending: number[]): void {
    if (to - from < 2) return;
    if ((this.#keys[from] as number) % 8 === KEY_BYTES) this.#loadKeys(from, to, depth + KEY_BYTES, pending);
    else if (this.#layout.hasValues) this.#order.subarray(from, to).sort();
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
      const record = order[index] as number;
      keys[index] = keys[end] as number;
      order[index] = order[end] as number;
      keys[end] = key;
      order[end] = record;
      end += Number(key < limit);
    }
    return end;
  }

  #insertionSort(from: number, to: number, depth: number, pending: number[]): void {
    const keys = this.#keys;
    const order = this.#order;
    for (let index = from + 1; index < to; index++) {
      const key = keys[index] as number;
      const record = order[index] as number;
      let at = index;
      for (; at > from && (keys[at - 1] as number) > key; at--) {
        keys[at] = keys[at - 1] as number;
        order[at] = order[at - 1] as number;
      }
      keys[at] = key;
      order[at] = record;
    }
    for (let start = from, end = from + 1; end <= to; end++) {
      if (end < to && keys[end] === keys[start]) continue;
      this.#descend(start, end, depth, pending);
      start = end;
    }
  }
}
