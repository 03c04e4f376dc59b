import { getOrAdd } from '#common/collections';
import { MANIFEST_PARTITION } from '#common/protocol/batch';
import type { Interval } from '#common/protocol/messages';
import type { Copy } from '../copies/copy.ts';
import type { BatchList } from './batch-list.ts';

/** Visits the batches that a copy has at the moment of the call. */
type Scan = (copy: Copy, span: Interval, visit: (batches: BatchList, row: number) => void) => Promise<void>;

export interface Sums {
  /** There is one for each partition of the copy's range. */
  readonly bytes: Float64Array;
  /** The sums are for this version of the copy's counted attempts. */
  readonly version: number;
  /** While this is set, the sums are too low. */
  counting?: Promise<void> | undefined;
}

/** Adds up what the counted attempts have put in each partition of a copy. */
export class PartitionSizes {
  readonly #scan: Scan;
  readonly #sums = new WeakMap<Copy, Sums>();

  constructor(scan: Scan) {
    this.#scan = scan;
  }

  /** Gives the running sums of an open copy, which may be outdated. */
  peek(copy: Copy): Readonly<Sums> | undefined {
    if (copy.streams.batches === 0) return getOrAdd(this.#sums, copy, () => zeros(copy));
    return this.#sums.get(copy);
  }

  /** The copy is about to record these batches. */
  add(copy: Copy, attempt: number, batches: BatchList): void {
    if (copy.sealed) return this.forget(copy);
    const bytes = this.peek(copy)?.bytes;
    if (!bytes || !copy.counted.includes(copy.attempts.mapOf(attempt), attempt)) return;
    for (let row = 0; row < batches.length; row++)
      if (batches.partition(row) !== MANIFEST_PARTITION)
        bytes[batches.partition(row) - copy.partitions!.from]! += batches.sizeBytes(row);
  }

  forget(copy: Copy): void {
    this.#sums.delete(copy);
  }

  /** Gives exact sums, from the index where the running ones will not serve. */
  async measure(copy: Copy): Promise<number[]> {
    if (copy.streams.batches === 0) return [];
    const known = this.#sums.get(copy);
    const sums = known?.counting || known?.version === copy.counted.version ? known : this.#recount(copy);
    await sums.counting;
    return [...sums.bytes];
  }

  /** Pushes go on adding to the new sums, and the scan gives what came before them. */
  #recount(copy: Copy): Sums {
    const span = copy.partitions!;
    const sums = zeros(copy);
    this.#sums.set(copy, sums);
    sums.counting = this.#scan(copy, span, (batches, row) => {
      const attempt = batches.attempt(row);
      if (copy.counted.includes(copy.attempts.mapOf(attempt), attempt))
        sums.bytes[batches.partition(row) - span.from]! += batches.sizeBytes(row);
    }).then(
      () => (sums.counting = undefined),
      (error: unknown) => {
        this.forget(copy);
        throw error;
      },
    );
    return sums;
  }
}

function zeros({ partitions, counted }: Copy): Sums {
  return { bytes: new Float64Array(partitions!.to - partitions!.from), version: counted.version };
}
