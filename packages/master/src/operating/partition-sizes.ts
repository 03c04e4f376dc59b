import { groupBy } from '#common/collections';
import { partitionsOf } from '#common/protocol/ids';
import type { PartitionSize, ShuffleReport } from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import type { LocationState, ShuffleState } from '../state/entities.ts';
import type { ObjectServers } from '../tier/object-servers.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';

/** A person is waiting, and has more use for part of the answer than for none. */
const MEASURE_MS = 2000;
const PEAKS = 512;
const LARGEST = 10;

export interface MeasureParts {
  readonly tracker: WorkerTracker;
  readonly servers: ObjectServers;
}

export interface Measured {
  /** The index is the partition. */
  readonly bytes: Float64Array;
  readonly silentLocations: number;
}

/** Asks one copy of each location what it holds, and the other if that one does not say. */
export async function measurePartitions(
  { tracker, servers }: MeasureParts,
  shuffle: ShuffleState,
): Promise<Measured> {
  const bytes = new Float64Array(shuffle.shape.partitions);
  const silent = new Set(shuffle.locations.flat().filter(({ opening }) => !opening));
  const add = (location: LocationState, more: readonly number[]): void => {
    const { from, to } = partitionsOf(shuffle.shape, location.range);
    for (const [index, some] of more.slice(0, to - from).entries()) bytes[from + index]! += some;
  };
  for (const copy of [0, 1]) {
    const storeOf = ({ object, stores }: LocationState): string => object || (stores[copy] ?? '');
    const byWorker = groupBy(silent, (one) =>
      one.object ? servers.of(one)[copy] : tracker.ownerOf(storeOf(one)),
    );
    const asking = [...byWorker].map(async ([worker, locations]) => {
      const keys = locations.map((location) => keyOf(location, storeOf(location)));
      const reply = await worker?.session?.ask({ measure: { keys } }, MEASURE_MS).catch(ignore);
      for (const { key, bytes: more } of reply?.sizes ?? []) {
        const location = shuffle.locations[key?.range ?? -1]?.find(({ epoch }) => epoch === key?.epoch);
        if (location && silent.delete(location)) add(location, more);
      }
    });
    await Promise.all(asking);
  }
  return { bytes, silentLocations: silent.size };
}

/** The `count` partitions from `offset` on, in order of size. It makes no object for each of a million others. */
export function bySize(
  bytes: Float64Array,
  offset: number,
  count: number,
  descending: boolean,
): PartitionSize[] {
  const keys = descending ? bytes.map((size) => -size) : bytes;
  const sorted = keys.toSorted();
  const wanted = sorted.subarray(offset, offset + count);
  if (wanted.length === 0) return [];
  const [first, last] = [wanted[0]!, wanted.at(-1)!];
  let toSkip = offset - sorted.indexOf(first);
  let lastOnes = wanted.length - wanted.indexOf(last);
  const page: PartitionSize[] = [];
  for (let partition = 0; partition < keys.length; partition++) {
    const key = keys[partition]!;
    if (key < first || key > last || (key === first && toSkip-- > 0) || (key === last && lastOnes-- <= 0))
      continue;
    page.push({ partition, bytes: bytes[partition]! });
  }
  return page.sort((a, b) => keys[a.partition]! - keys[b.partition]!);
}

export function skewOf(
  bytes: Float64Array,
): Pick<ShuffleReport, 'medianBytes' | 'emptyPartitions' | 'largest' | 'peaks' | 'partitionsPerPeak'> {
  const filled = bytes.filter((size) => size > 0).sort();
  const partitionsPerPeak = Math.ceil(bytes.length / PEAKS);
  const peaks = Array.from({ length: Math.ceil(bytes.length / partitionsPerPeak) }, (_, index) =>
    Math.max(...bytes.subarray(index * partitionsPerPeak, (index + 1) * partitionsPerPeak)),
  );
  return {
    medianBytes: filled[(filled.length - 1) >> 1] ?? 0,
    emptyPartitions: bytes.length - filled.length,
    largest: bySize(bytes, 0, Math.min(LARGEST, filled.length), true),
    peaks,
    partitionsPerPeak,
  };
}
