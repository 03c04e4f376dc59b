// A batch is a 48-byte header and a payload. Numbers are little-endian.
//
//    0  u32  CRC-32 of everything after this field     24  u32  records that end in this batch
//    4  u32  stored length of the payload              28  u8   codec
//    8  u32  raw length of the payload                 29  u8   fragment flags
//   12  u32  partition                                 30  u8   payload kind
//   16  u32  map                                       31  u8   zero
//   20  u32  number within (attempt, partition)        32  16 bytes  attempt
import { crc32 } from '@node-rs/crc32';
import { restartCrc, shortCrc } from './crc-shift.ts';
import { MAX_BATCH_BYTES } from './limits.ts';

export const BATCH_HEADER_BYTES = 48;
export const ATTEMPT_OFFSET = 32;
/** Up to this many bytes, a checksum in a loop is faster than a call into the native library. */
const SHORT_CRC_BYTES = 160;

/** Manifests are batches of a partition that sorts after all real ones. */
export const MANIFEST_PARTITION = 0xffffffff;

export const Codec = { none: 0, lz4: 1, zstd: 2 } as const;
/** A client that decodes zstd lists this among its features when it creates or opens a shuffle. */
export const ZSTD_FEATURE = 'zstd';
export const PayloadKind = { records: 0, opaque: 1, manifest: 2 } as const;
/** A record larger than a batch fills several: all but the last go on, and all but the first continue. */
export const Fragment = { continues: 1, goesOn: 2 } as const;

export interface BatchHeader {
  readonly rawLength: number;
  readonly partition: number;
  readonly map: number;
  readonly number: number;
  readonly records: number;
  readonly codec: number;
  readonly fragment: number;
  readonly kind: number;
  readonly attempt: string;
}

export interface Batch extends BatchHeader {
  /** Header and stored payload. */
  readonly bytes: Buffer;
}

/** Batches come in runs of one attempt, whose id is then decoded once. */
let lastAttempt = { text: '', bytes: Buffer.alloc(0) };

/** Fills in the header of a batch whose stored payload is the rest of `bytes`. */
export function writeBatchHeader(bytes: Buffer, header: BatchHeader): void {
  bytes.writeUInt32LE(bytes.length - BATCH_HEADER_BYTES, 4);
  bytes.writeUInt32LE(header.rawLength, 8);
  bytes.writeUInt32LE(header.partition, 12);
  bytes.writeUInt32LE(header.map, 16);
  bytes.writeUInt32LE(header.number, 20);
  bytes.writeUInt32LE(header.records, 24);
  bytes[28] = header.codec;
  bytes[29] = header.fragment;
  bytes[30] = header.kind;
  bytes[31] = 0;
  if (header.attempt !== lastAttempt.text)
    lastAttempt = { text: header.attempt, bytes: Buffer.from(header.attempt, 'hex') };
  bytes.set(lastAttempt.bytes, ATTEMPT_OFFSET);
  bytes.writeUInt32LE(checksumOf(bytes, 0, bytes.length), 0);
}

function checksumOf(source: Buffer, start: number, end: number): number {
  if (end - start <= SHORT_CRC_BYTES) return shortCrc(source, start + 4, end);
  return crc32(new Uint8Array(source.buffer, source.byteOffset + start + 4, end - start - 4));
}

/** `crc32(payload, start)` of a batch whose header is written, without a second pass over the payload. */
export function payloadCrc(bytes: Buffer, start: number): number {
  const ofHeader = shortCrc(bytes, 4, BATCH_HEADER_BYTES);
  return restartCrc(bytes.readUInt32LE(0), ofHeader, start, bytes.length - BATCH_HEADER_BYTES);
}

class CheckedBatch implements Batch {
  readonly bytes: Buffer;
  readonly rawLength: number;
  readonly partition: number;
  readonly map: number;
  readonly number: number;
  readonly records: number;
  readonly codec: number;
  readonly fragment: number;
  readonly kind: number;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.rawLength = bytes.readUInt32LE(8);
    this.partition = bytes.readUInt32LE(12);
    this.map = bytes.readUInt32LE(16);
    this.number = bytes.readUInt32LE(20);
    this.records = bytes.readUInt32LE(24);
    this.codec = bytes[28]!;
    this.fragment = bytes[29]!;
    this.kind = bytes[30]!;
  }

  get attempt(): string {
    return this.bytes.toString('hex', ATTEMPT_OFFSET, BATCH_HEADER_BYTES);
  }
}

/** Gives the batch at `offset`, or undefined if it is cut short or fails its checksum. */
export function readBatch(source: Buffer, offset = 0): Batch | undefined {
  if (offset + BATCH_HEADER_BYTES > source.length) return undefined;
  const end = offset + BATCH_HEADER_BYTES + source.readUInt32LE(offset + 4);
  if (end > source.length || end - offset > BATCH_HEADER_BYTES + MAX_BATCH_BYTES) return undefined;
  if (checksumOf(source, offset, end) !== source.readUInt32LE(offset)) return undefined;
  return new CheckedBatch(source.subarray(offset, end));
}

/** The batches that fill `source`, up to the first damaged one. `whole` says that there was none. */
export function readBatches(source: Buffer): { batches: Batch[]; whole: boolean } {
  const batches: Batch[] = [];
  for (let offset = 0; offset < source.length;) {
    const batch = readBatch(source, offset);
    if (!batch) return { batches, whole: false };
    batches.push(batch);
    offset += batch.bytes.length;
  }
  return { batches, whole: true };
}

export function payloadOf(batch: Batch): Buffer {
  return batch.bytes.subarray(BATCH_HEADER_BYTES);
}
