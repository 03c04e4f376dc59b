import type { Shuffle } from '#client/index';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { seededBytes } from '../jobs/random-bytes.ts';

export const RECORD_BYTES = 4096;
/** The same as the baseline's, so that neither gains more from the CPU's cache. */
const SOURCE_BYTES = 4 * MIB;
/** Shares no factor with the number of starts, so a million records pass before one repeats. */
const STRIDE_BYTES = 4099;

const source = seededBytes(1)(SOURCE_BYTES + RECORD_BYTES);

/** Each map writes the same number of records, to the partitions in turn. */
export interface Workload {
  readonly maps: number;
  readonly partitions: number;
  readonly recordsPerMap: number;
}

function startOf({ recordsPerMap }: Workload, map: number, index: number): number {
  return ((map * recordsPerMap + index) * STRIDE_BYTES) % SOURCE_BYTES;
}

export async function writeMap(shuffle: Shuffle, workload: Workload, map: number): Promise<void> {
  const { buffer, byteOffset } = source;
  await using writer = shuffle.writer(map);
  for (let index = 0; index < workload.recordsPerMap; index++) {
    const record = new Uint8Array(buffer, byteOffset + startOf(workload, map, index), RECORD_BYTES);
    if (!writer.write(index % workload.partitions, record)) await writer.drain();
  }
  await writer.commit();
}

/** Reads everything, and checks the count, and each record's place, length and either every byte or its ends. */
export async function readAndCheck(shuffle: Shuffle, workload: Workload, everyByte: boolean): Promise<void> {
  const { maps, partitions, recordsPerMap } = workload;
  const matches = everyByte ? matchesWhole : matchesEnds;
  const seen = new Uint32Array(maps * partitions);
  let total = 0;
  for await (const batch of shuffle.read({ from: 0, to: partitions })) {
    const { map, partition } = batch;
    let count = seen[map * partitions + partition] ?? 0;
    for (const record of batch) {
      const index = partition + partitions * count++;
      if (record.length !== RECORD_BYTES || !matches(record, startOf(workload, map, index))) {
        throw new ShoalError('INTERNAL', `record ${index} of map ${map} was read back different`);
      }
      total++;
    }
    seen[map * partitions + partition] = count;
  }
  if (total !== maps * recordsPerMap) {
    throw new ShoalError('INTERNAL', `${maps * recordsPerMap} records were written, but ${total} were read`);
  }
}

function matchesWhole(record: Uint8Array, start: number): boolean {
  return source.compare(record, 0, RECORD_BYTES, start, start + RECORD_BYTES) === 0;
}

function matchesEnds(record: Uint8Array, start: number): boolean {
  for (let head = 0, tail = RECORD_BYTES - 1; head < 4; head++, tail--) {
    if (record[head] !== source[start + head] || record[tail] !== source[start + tail]) return false;
  }
  return true;
}
