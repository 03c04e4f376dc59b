import type { RecordBatch, Shuffle, Writer } from 'shoal';

/** Spreads whole numbers evenly over 32 bits. */
export function mix(...numbers: number[]): number {
  let hash = 0x9e3779b9;
  for (const number of numbers) {
    hash = Math.imul(hash ^ number, 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35);
    hash ^= hash >>> 16;
  }
  return hash >>> 0;
}

/** Records are slices of this. Every other page repeats itself, so some batches compress and some do not. */
const NOISE = Buffer.from(
  Uint32Array.from({ length: 2 ** 19 }, (_, word) => mix(word & 1024 ? word >>> 3 : word)).buffer,
);

export interface DatasetShape {
  readonly maps: number;
  readonly partitions: number;
  /** Per map. They are dealt to the partitions in turn. */
  readonly records: number;
  /** The mean. Lengths run from 0 to twice this, which must stay under 1 MiB. */
  readonly recordBytes: number;
  readonly seed: number;
}

/** A shuffle's records as a function of a seed, so that a reader can check each one and keep none. */
export class Dataset {
  readonly shape: DatasetShape;

  constructor(shape: Partial<DatasetShape> = {}) {
    this.shape = { maps: 3, partitions: 8, records: 400, recordBytes: 500, seed: 1, ...shape };
  }

  /** The options of `createShuffle`. */
  get dimensions(): { maps: number; partitions: number } {
    const { maps, partitions } = this.shape;
    return { maps, partitions };
  }

  get total(): number {
    return this.shape.maps * this.shape.records;
  }

  record(map: number, index: number): Buffer {
    const { seed, recordBytes } = this.shape;
    const start = mix(seed, map, index) % (NOISE.length / 2);
    return NOISE.subarray(start, start + (mix(index, map, seed, 1) % (2 * recordBytes + 1)));
  }

  /** Writes a map's records from index `from` up to `to`. */
  async write(writer: Writer, map: number, from = 0, to = this.shape.records): Promise<void> {
    for (let index = from; index < to; index++) {
      if (!writer.write(index % this.shape.partitions, this.record(map, index))) await writer.drain();
    }
  }

  /** Runs one attempt of each map. One that does not win is an error. */
  async commit(shuffle: Shuffle, maps: Iterable<number> = Array(this.shape.maps).keys()): Promise<void> {
    for (const map of maps) {
      await using writer = shuffle.writer(map);
      await this.write(writer, map);
      if (!(await writer.commit()).won) throw new Error(`map ${map} did not win`);
    }
  }

  /** Reads everything, and gives the number of records. It throws at a wrong, extra or missing one. */
  async check(shuffle: Shuffle, afterBatch?: (recordsRead: number) => unknown): Promise<number> {
    const { partitions } = this.shape;
    const taken = new Map<number, number>();
    let partition = 0;
    let count = 0;
    for await (const batch of shuffle.read({ from: 0, to: partitions })) {
      if (batch.partition < partition) throw this.#wrong(batch, 'came after a later partition');
      if (batch.partition > partition) taken.clear();
      partition = batch.partition;
      const before = taken.get(batch.map) ?? 0;
      const added = this.#checkBatch(batch, before);
      taken.set(batch.map, before + added);
      count += added;
      await afterBatch?.(count);
    }
    if (count !== this.total) throw new Error(`wrong data: read ${count} records of ${this.total}`);
    return count;
  }

  #checkBatch(batch: RecordBatch, before: number): number {
    const { maps, partitions, records } = this.shape;
    let count = 0;
    for (const record of batch) {
      const index = (before + count++) * partitions + batch.partition;
      if (batch.map >= maps || index >= records) throw this.#wrong(batch, 'has a record too many');
      if (!this.record(batch.map, index).equals(record))
        throw this.#wrong(batch, `differs at record ${index}`);
    }
    return count;
  }

  #wrong({ map, partition }: RecordBatch, how: string): Error {
    return new Error(
      `wrong data: map ${map}, partition ${partition} ${how} in ${JSON.stringify(this.shape)}`,
    );
  }
}
