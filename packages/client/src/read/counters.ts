import { getOrAdd } from '#common/collections';
import { type BatchHeader, Fragment } from '#common/protocol/batch';
import type { ManifestReply } from '#common/protocol/messages';

interface Counter {
  next: number;
  readonly total: number;
}

/**
 * The reader's rule: one counter per attempt, and a batch is taken only when its number equals the counter.
 * That removes duplicates, keeps write order, and lets a read resume anywhere. There is no I/O here.
 */
export class Counters {
  /** The unfinished partitions, last first, each with its unfinished attempts by index. */
  readonly #left: [partition: number, attempts: Map<number, Counter>][];
  /** The current partition's attempts that have given a batch. */
  readonly #begun = new Map<number, Counter>();
  /** The attempt whose record, spanning batches, is being put together. */
  #assembling: number | undefined;

  /** Counts the partitions below `to`. */
  constructor(answers: readonly ManifestReply[], to: number) {
    const byPartition = new Map<number, Map<number, Counter>>();
    for (const { partitions, attempts, batches } of answers) {
      for (const [at, partition] of partitions.entries()) {
        if (partition >= to) continue;
        getOrAdd(byPartition, partition, () => new Map()).set(attempts[at]!, {
          next: 0,
          total: batches[at]!,
        });
      }
    }
    this.#left = [...byPartition].sort(([a], [b]) => b - a);
  }

  /** The partition being read, or undefined when every counter equals its manifest. */
  get partition(): number | undefined {
    return this.#left.at(-1)?.[0];
  }

  /** Where each attempt that has begun should resume, in the current partition. */
  starts(): { startAttempts: number[]; startNumbers: number[] } {
    const begun = [...this.#begun];
    return {
      startAttempts: begun.map(([attempt]) => attempt),
      startNumbers: begun.map(([, { next }]) => next),
    };
  }

  /** Whether this is the batch that its attempt is due to give. If so, it counts as taken. */
  take(attempt: number, { partition, number, fragment }: BatchHeader): boolean {
    const current = this.#left[this.#left.length - 1];
    const attempts = current?.[0] === partition ? current[1] : undefined;
    const counter = attempts?.get(attempt);
    if (counter?.next !== number) return false;
    // One large record at a time bounds memory. Those passed over are fetched again.
    if (fragment !== 0 && (this.#assembling ?? attempt) !== attempt) return false;
    if (fragment !== 0) this.#assembling = fragment & Fragment.goesOn ? attempt : undefined;

    if (counter.next++ === 0) this.#begun.set(attempt, counter);
    if (counter.next === counter.total) attempts!.delete(attempt);
    if (attempts!.size === 0) {
      this.#left.pop();
      this.#begun.clear();
    }
    return true;
  }
}
