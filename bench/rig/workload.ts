import type { Shuffle, Span } from '#client/index';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { seededBytes } from '#client/jobs/random-bytes';

const MAX_RECORD_BYTES = 4096;
/** The same as the baseline's, so that neither gains more from the CPU's cache. */
const SOURCE_BYTES = 4 * MIB;
const BARE_BUFFER_BYTES = 64 * 1024;

/** Each map writes the same number of records, to the partitions in turn, going on from where the map before it ended. */
export interface Workload {
  readonly maps: number;
  readonly partitions: number;
  readonly recordsPerMap: number;
  /** A record has at most 4 KiB. */
  readonly recordBytes: number;
  /** Words, which LZ4 shrinks to about a half, in place of random bytes. */
  readonly compressible?: boolean;
}

export function workloadOf(sizeBytes: number, shape: Partial<Workload> = {}): Workload {
  const { maps = 1, partitions = 200, recordBytes = MAX_RECORD_BYTES } = shape;
  return {
    recordsPerMap: Math.ceil(sizeBytes / recordBytes / maps),
    ...shape,
    maps,
    partitions,
    recordBytes,
  };
}

export function bytesOf({ maps, recordsPerMap, recordBytes }: Workload): number {
  return maps * recordsPerMap * recordBytes;
}

const sources: Partial<Record<'random' | 'words', Buffer>> = {};

/** What records are cut from. */
export function sourceOf(compressible = false): Buffer {
  const length = SOURCE_BYTES + MAX_RECORD_BYTES;
  if (!compressible) return (sources.random ??= seededBytes(1)(length));
  const word = (byte: number): string => `${Math.imul(byte, 0x9e3779b1).toString(36)} `;
  return (sources.words ??= Buffer.from(
    Array.from(seededBytes(1)(length / 4), word)
      .join('')
      .padEnd(length),
  ));
}

/** Where the record with this number, over all maps, starts. The step is odd, so millions pass before one repeats. */
export function startOf(number: number, recordBytes: number): number {
  return Math.imul(number, recordBytes + 3) & (SOURCE_BYTES - 1);
}

export async function writeMap(shuffle: Shuffle, workload: Workload, map: number): Promise<void> {
  const { partitions, recordsPerMap, recordBytes } = workload;
  const { buffer, byteOffset } = sourceOf(workload.compressible);
  await using writer = shuffle.writer(map);
  const end = (map + 1) * recordsPerMap;
  // V8 optimizes a loop much better outside an async function.
  const fill = (from: number): number => {
    for (let number = from; number < end; number++) {
      const record = new Uint8Array(buffer, byteOffset + startOf(number, recordBytes), recordBytes);
      if (!writer.write(number % partitions, record)) return number + 1;
    }
    return end;
  };
  for (let next = fill(map * recordsPerMap); next < end; next = fill(next)) await writer.drain();
  await writer.commit();
}

/** The least that a writer could do with the same records: copy each into its partition's buffer. */
export function copyBare({ partitions, recordsPerMap, recordBytes }: Workload): void {
  const { buffer, byteOffset } = sourceOf();
  const buffers = Array.from({ length: partitions }, () => new Uint8Array(BARE_BUFFER_BYTES));
  const ends = new Int32Array(partitions);
  for (let number = 0; number < recordsPerMap; number++) {
    const partition = number % partitions;
    const at = ends[partition]! + recordBytes > BARE_BUFFER_BYTES ? 0 : ends[partition]!;
    buffers[partition]!.set(
      new Uint8Array(buffer, byteOffset + startOf(number, recordBytes), recordBytes),
      at,
    );
    ends[partition] = at + recordBytes;
  }
}

/** Reads some partitions, and checks the count, and each record's place, length and either every byte or its ends. */
export async function readAndCheck(
  shuffle: Shuffle,
  workload: Workload,
  span: Span,
  everyByte: boolean,
  borrow = false,
): Promise<void> {
  const { maps, partitions, recordsPerMap, recordBytes } = workload;
  const source = sourceOf(workload.compressible);
  const matches = everyByte ? matchesWhole : matchesEnds;
  /** The number of each map's next record in the current partition. */
  const due = new Map<number, number>();
  let [current, total] = [-1, 0];
  const check = (records: Iterable<Uint8Array>, map: number): void => {
    const first = map * recordsPerMap;
    let number = due.get(map) ?? first + ((current + partitions - (first % partitions)) % partitions);
    for (const record of records) {
      if (
        number >= first + recordsPerMap ||
        record.length !== recordBytes ||
        !matches(record, source, startOf(number, recordBytes))
      )
        throw new ShoalError('INTERNAL', `record ${number - first} of map ${map} was read back different`);
      number += partitions;
      total++;
    }
    due.set(map, number);
  };
  for await (const batch of shuffle.read(span, borrow ? { borrow } : {})) {
    if (batch.partition < current)
      throw new ShoalError('INTERNAL', `partition ${batch.partition} came out of order`);
    if (batch.partition > current) due.clear();
    current = batch.partition;
    check(batch, batch.map);
  }
  const all = maps * recordsPerMap;
  const below = (partition: number): number =>
    Math.floor(all / partitions) * partition + Math.min(partition, all % partitions);
  const written = below(span.to) - below(span.from);
  if (total !== written)
    throw new ShoalError('INTERNAL', `${written} records were written, but ${total} were read`);
}

function matchesWhole(record: Uint8Array, source: Buffer, start: number): boolean {
  return source.compare(record, 0, record.length, start, start + record.length) === 0;
}

export function matchesEnds(record: Uint8Array, source: Buffer, start: number): boolean {
  for (let head = 0, tail = record.length - 1; head < 4; head++, tail--) {
    if (record[head] !== source[start + head] || record[tail] !== source[start + tail]) return false;
  }
  return true;
}
