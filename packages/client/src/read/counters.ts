import { orderBy } from '#common/collections';
import { type BatchHeader, Fragment } from '#common/protocol/batch';
import type { ManifestReply } from '#common/protocol/messages';

/**
 * The reader's rule: one counter per attempt, and a batch is taken only when its number equals the counter.
 * That removes duplicates, keeps write order, and lets a read resume anywhere. There is no I/O here.
 */
export class Counters {
  /** These columns have the non-empty (partition, attempt) pairs, in order of partition. */
  readonly #partitions: Uint32Array;
  readonly #attempts: Uint32Array;
  readonly #totals: Uint32Array;
  readonly #next: Uint32Array;
  /** The current partition's pairs lie between these. */
  #start = 0;
  #end = 0;
  /** Each of the current partition's unfinished attempts has its pair here. */
  readonly #unfinished = new Map<number, number>();
  /** The attempt whose record, spanning batches, is being put together. */
  #assembling: number | undefined;

  /** Counts the partitions below `to`. */
  constructor(answers: readonly ManifestReply[], to: number) {
    const joined = (list: 'partitions' | 'attempts' | 'batches'): number[] =>
      ([] as number[]).concat(...answers.map((answer) => answer[list]));
    const [partitions, attempts, batches] = [joined('partitions'), joined('attempts'), joined('batches')];
    const order = orderBy(partitions.length, (at) => partitions[at]!).filter((at) => partitions[at]! < to);
    this.#partitions = order.map((at) => partitions[at]!);
    this.#attempts = order.map((at) => attempts[at]!);
    this.#totals = order.map((at) => batches[at]!);
    this.#next = new Uint32Array(order.length);
    this.#nextPartition();
  }

  /** The partition being read, or undefined when every counter equals its manifest. */
  get partition(): number | undefined {
    return this.#start < this.#end ? this.#partitions[this.#start] : undefined;
  }

  /** Where each attempt that has begun should resume, in the current partition. */
  starts(): { startAttempts: number[]; startNumbers: number[] } {
    const [startAttempts, startNumbers]: [number[], number[]] = [[], []];
    for (let pair = this.#start; pair < this.#end; pair++) {
      if (this.#next[pair] === 0) continue;
      startAttempts.push(this.#attempts[pair]!);
      startNumbers.push(this.#next[pair]!);
    }
    return { startAttempts, startNumbers };
  }

  /** Whether this is the batch that its attempt is due to give. If so, it counts as taken. */
  take(attempt: number, { partition, number, fragment }: BatchHeader): boolean {
    const pair = partition === this.partition ? this.#unfinished.get(attempt) : undefined;
    if (pair === undefined || this.#next[pair] !== number) return false;
    // One large record at a time bounds memory. Those passed over are fetched again.
    if (fragment !== 0 && (this.#assembling ?? attempt) !== attempt) return false;
    if (fragment !== 0) this.#assembling = fragment & Fragment.goesOn ? attempt : undefined;

    if (++this.#next[pair] === this.#totals[pair]) this.#unfinished.delete(attempt);
    if (this.#unfinished.size === 0) this.#nextPartition();
    return true;
  }

  #nextPartition(): void {
    const partitions = this.#partitions;
    this.#start = this.#end;
    for (; this.#end < partitions.length && partitions[this.#end] === partitions[this.#start]; this.#end++)
      this.#unfinished.set(this.#attempts[this.#end]!, this.#end);
  }
}
