import { partitionsOf } from '#common/protocol/ids';
import type { PartitionSize } from '#common/protocol/messages';
import { coalesce } from '#common/runtime/waiting';
import type { LocationState, ShuffleState } from '../state/entities.ts';
import { askCopies, type MeasureParts } from './ask-copies.ts';
import { openLocations, surveyShuffle } from './surveys.ts';

export const MEASURES = ['records', 'rawBytes', 'bytes'] as const;
export type Measure = (typeof MEASURES)[number];

/** The index of each array is the partition. */
export interface Measured {
  /** Stored bytes count the maps that still run. */
  readonly bytes: Float64Array;
  /** Records and raw bytes count the maps that have finished. */
  readonly records: Float64Array;
  readonly rawBytes: Float64Array;
  /** This is 1 where a location is silent. */
  readonly unknown: Uint8Array;
  readonly silentLocations: number;
  /** These told only their stored bytes. */
  readonly uncountedLocations: number;
  readonly hasKeys: boolean;
}

const measurers = new WeakMap<ShuffleState, () => Promise<Measured>>();

/** Asks the workers what each partition holds. Callers that wait together share one answer. */
export function measurePartitions(parts: MeasureParts, shuffle: ShuffleState): Promise<Measured> {
  if (!measurers.has(shuffle))
    measurers.set(
      shuffle,
      coalesce(() => measure(parts, shuffle)),
    );
  return measurers.get(shuffle)!();
}

async function measure(parts: MeasureParts, shuffle: ShuffleState): Promise<Measured> {
  const { shape } = shuffle;
  const locations = openLocations(shuffle);
  const [stored, counted] = await Promise.all([
    askCopies(
      parts,
      locations,
      (copies) => ({ measure: { keys: copies.map(({ key }) => key) } }),
      ({ sizes }) => sizes,
    ),
    surveyShuffle(parts, shuffle),
  ]);
  const sumOf = (sizesOf: (location: LocationState) => readonly number[] | undefined): Float64Array => {
    const sums = new Float64Array(shape.partitions);
    for (const location of locations) {
      const { from, to } = partitionsOf(shape, location.range);
      sizesOf(location)
        ?.slice(0, to - from)
        .forEach((size, at) => (sums[from + at]! += size));
    }
    return sums;
  };
  const silent = locations.filter((one) => !stored.has(one));
  const unknown = new Uint8Array(shape.partitions);
  for (const { from, to } of silent.map(({ range }) => partitionsOf(shape, range))) unknown.fill(1, from, to);
  return {
    bytes: sumOf((one) => stored.get(one)?.bytes),
    records: sumOf((one) => counted.get(one)?.records),
    rawBytes: sumOf((one) => counted.get(one)?.rawBytes),
    unknown,
    silentLocations: silent.length,
    uncountedLocations: locations.filter((one) => stored.has(one) && !counted.has(one)).length,
    hasKeys: [...counted.values()].some(({ hasKeys }) => hasKeys),
  };
}

export function sizeOf({ bytes, records, rawBytes }: Measured, partition: number): PartitionSize {
  return {
    partition,
    bytes: bytes[partition]!,
    records: records[partition]!,
    rawBytes: rawBytes[partition]!,
  };
}

/** The `count` partitions from `offset` on, in order of size. It makes no object for each of a million others. */
export function bySize(sizes: Float64Array, offset: number, count: number, descending: boolean): number[] {
  const keys = descending ? sizes.map((size) => -size) : sizes;
  const sorted = keys.toSorted();
  const wanted = sorted.subarray(offset, offset + count);
  if (wanted.length === 0) return [];
  const [first, last] = [wanted[0]!, wanted.at(-1)!];
  let toSkip = offset - sorted.indexOf(first);
  let lastOnes = wanted.length - wanted.indexOf(last);
  const page: number[] = [];
  for (let partition = 0; partition < keys.length; partition++) {
    const key = keys[partition]!;
    if (key < first || key > last || (key === first && toSkip-- > 0) || (key === last && lastOnes-- <= 0))
      continue;
    page.push(partition);
  }
  return page.sort((a, b) => keys[a]! - keys[b]!);
}
