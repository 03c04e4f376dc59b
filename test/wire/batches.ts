// "Batches" of docs/wire-protocol.md.
import { crc32 } from 'node:zlib';
import protobuf from 'protobufjs';

export const MANIFEST_PARTITION = 0xffffffff;

export interface Batch {
  attempt: string;
  map: number;
  partition: number;
  number: number;
  records: number;
  flags: number;
  raw: Buffer;
}

export function packBatch({ attempt, map, partition, number, records, flags, raw }: Batch): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(32), Buffer.from(attempt, 'hex'), raw]);
  [raw.length, raw.length, partition, map, number, records].forEach((field, index) =>
    bytes.writeUInt32LE(field, 4 + index * 4),
  );
  bytes[29] = flags;
  bytes[30] = partition === MANIFEST_PARTITION ? 2 : 0;
  bytes.writeUInt32LE(crc32(bytes.subarray(4)));
  return bytes;
}

export function unpackBatches(bytes: Buffer): Batch[] {
  const batches = [];
  for (let rest = bytes; rest.length > 0; rest = rest.subarray(48 + rest.readUInt32LE(4))) {
    const batch = rest.subarray(0, 48 + rest.readUInt32LE(4));
    if (crc32(batch.subarray(4)) !== batch.readUInt32LE(0)) throw new Error('a batch fails its CRC');
    batches.push({
      partition: batch.readUInt32LE(12),
      map: batch.readUInt32LE(16),
      number: batch.readUInt32LE(20),
      records: batch.readUInt32LE(24),
      flags: batch[29]!,
      attempt: batch.toString('hex', 32, 48),
      raw: batch[28] === 1 ? inflateLz4(batch.subarray(48), batch.readUInt32LE(8)) : batch.subarray(48),
    });
  }
  return batches;
}

/** The payloads for one partition's records: one record each, or a piece of one. */
export function cutRecords(records: string[], maxBytes: number): Pick<Batch, 'raw' | 'flags' | 'records'>[] {
  return records.flatMap((record) => {
    const whole = Buffer.from(protobuf.Writer.create().string(record).finish());
    const count = Math.ceil(whole.length / maxBytes);
    return Array.from({ length: count }, (_, index) => ({
      raw: whole.subarray(index * maxBytes, (index + 1) * maxBytes),
      flags: (index > 0 ? 1 : 0) | (index < count - 1 ? 2 : 0),
      records: index === count - 1 ? 1 : 0,
    }));
  });
}

/** The records in all of one attempt's batches for one partition, given in order. */
export function recordsOf(batches: Batch[]): string[] {
  const reader = protobuf.Reader.create(Buffer.concat(batches.map(({ raw }) => raw)));
  const records = [];
  while (reader.pos < reader.len) records.push(reader.string());
  if (records.length !== batches.reduce((sum, batch) => sum + batch.records, 0)) {
    throw new Error('the headers count other records than the payloads hold');
  }
  return records;
}

/** An LZ4 block is a series of literals, each but the last followed by a copy of earlier output. */
function inflateLz4(block: Buffer, rawLength: number): Buffer {
  const raw = Buffer.alloc(rawLength);
  let [from, to] = [0, 0];
  const extended = (length: number): number => {
    for (let more = length === 15; more; more = block[from++] === 255) length += block[from]!;
    return length;
  };
  for (;;) {
    const token = block[from++]!;
    const literals = extended(token >> 4);
    to += block.copy(raw, to, from, (from += literals));
    if (from >= block.length) return raw;
    const distance = block.readUInt16LE(from);
    from += 2;
    for (let left = extended(token & 15) + 4; left > 0; left--, to++) raw[to] = raw[to - distance]!;
  }
}

/** Makes a short batch whole again, from what its bundle or index says of it. */
export function wholeOf(
  short: Buffer,
  detailed: boolean,
  place: Pick<Batch, 'attempt' | 'map' | 'partition' | 'number'>,
): Buffer {
  const reader = protobuf.Reader.create(short).skip(detailed ? 5 : 4);
  let records = detailed ? reader.uint32() : 0;
  const rawLength = detailed ? reader.uint32() : short.length - 4;
  const stored = short.subarray(reader.pos);
  for (; !detailed && reader.pos < reader.len; records++) reader.bytes();
  const traits = detailed ? short[4]! : 0;
  const numbers = [stored.length, rawLength, place.partition, place.map, place.number, records];
  return Buffer.concat([
    short.subarray(0, 4),
    Buffer.from(Uint32Array.from(numbers).buffer),
    Buffer.of(traits & 15, (traits >> 4) & 3, traits >> 6, 0),
    Buffer.from(place.attempt, 'hex'),
    stored,
  ]);
}

export function unpackBundle(bundle: Buffer, attempts: string[]): Buffer[] {
  const reader = protobuf.Reader.create(bundle);
  const batches = [];
  for (let [partition, attempt, map] = [0, 0, 0]; reader.pos < reader.len;) {
    const flags = bundle[reader.pos++]!;
    partition = (partition + (flags >> 4 === 15 ? reader.sint32() : flags >> 4)) >>> 0;
    attempt += flags & 8 ? reader.sint32() : (flags >> 2) & 1;
    map += flags & 8 ? reader.sint32() : (flags >> 2) & 1;
    const number = flags & 2 ? reader.uint32() : 0;
    batches.push(
      wholeOf(Buffer.from(reader.bytes()), flags % 2 === 1, {
        attempt: attempts[attempt]!,
        map,
        partition,
        number,
      }),
    );
  }
  return batches;
}
