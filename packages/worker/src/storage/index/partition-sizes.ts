import { getOrAdd } from '#common/collections';
import { type Batch, MANIFEST_PARTITION } from '#common/protocol/batch';
import type { Interval } from '#common/protocol/messages';
import type { Copy, Stream } from '../copies/copy.ts';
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
    if (copy.batches === 0) return getOrAdd(this.#sums, copy, () => zeros(copy));
    return this.#sums.get(copy);
  }

  /** The copy is about to record these batches. */
  add(copy: Copy, stream: Stream | undefined, batches: readonly Batch[]): void {
    if (copy.sealed) return this.forget(copy);
    const bytes = this.peek(copy)?.bytes;
    if (!bytes || !copy.counted.includes(stream?.map ?? batches[0]!.map, stream)) return;
    for (const batch of batches)
      if (batch.partition !== MANIFEST_PARTITION)
        bytes[batch.partition - copy.partitions!.from]! += batch.bytes.length;
  }

  forget(copy: Copy): void {
    this.#sums.delete(copy);
  }

  /** Gives exact sums, from the index where the running ones will not serve. */
  async measure(copy: Copy): Promise<number[]> {
    if (copy.batches === 0) return [];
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
      const stream = batches.stream(row);
      if (copy.counted.includes(stream.map, stream))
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
