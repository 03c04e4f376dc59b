// A tiny batch is sent and stored without the header fields that its place in a bundle or an index implies. It keeps
// its writer's checksum, which covers those fields too, so the whole batch can be rebuilt and checked anywhere.
//
//   plain      u32 CRC-32, and the payload: uncompressed, whole records
//   detailed   u32 CRC-32, u8 codec + 16 × fragment flags + 64 × kind, varint records, varint raw length, and the payload
import { copyBytes } from '../bytes.ts';
import { ATTEMPT_OFFSET, BATCH_HEADER_BYTES } from './batch.ts';
import { ATTEMPT_BYTES } from './ids.ts';
import { varintBytes, VarintReader, type VarintWriter } from './varints.ts';

export const Form = { whole: 0, plain: 1, detailed: 2 } as const;
export const CRC_BYTES = 4;
/** Batches that are smaller than this on average are worth shortening. */
export const TINY_BYTES = 1024;

/** A batch in any form, which lies in `source` from `start` to `end`. */
export interface StoredBatch {
  form: number;
  start: number;
  end: number;
  /** This is an index into a list of ids. */
  attempt: number;
  map: number;
  partition: number;
  number: number;
}

export function newStoredBatch(): StoredBatch {
  return { form: Form.whole, start: 0, end: 0, attempt: 0, map: 0, partition: 0, number: 0 };
}

/** Gives the shortest form of the whole batch from `start` to `end`. */
export function shortestForm(source: Buffer, start: number, end: number): number {
  const payload = start + BATCH_HEADER_BYTES;
  const isPlain =
    source.readUInt32LE(start + 28) === 0 &&
    source.readUInt32LE(start + 8) === end - payload &&
    source.readUInt32LE(start + 24) === countRecords(source, payload, end);
  return isPlain ? Form.plain : Form.detailed;
}

/** Gives the size of a whole batch in a short form. */
export function shortBytes(source: Buffer, start: number, end: number, form: number): number {
  const plainBytes = CRC_BYTES + end - start - BATCH_HEADER_BYTES;
  if (form === Form.plain) return plainBytes;
  return (
    plainBytes +
    1 +
    varintBytes(source.readUInt32LE(start + 24)) +
    varintBytes(source.readUInt32LE(start + 8))
  );
}

export function writeShort(
  target: VarintWriter,
  source: Buffer,
  start: number,
  end: number,
  form: number,
): void {
  target.copy(source, start, start + CRC_BYTES);
  if (form === Form.detailed) {
    target.byte(source[start + 28]! | (source[start + 29]! << 4) | (source[start + 30]! << 6));
    target.number(source.readUInt32LE(start + 24));
    target.number(source.readUInt32LE(start + 8));
  }
  target.copy(source, start + BATCH_HEADER_BYTES, end);
}

/** The fields that a detailed batch spells out. */
export interface Details {
  readonly codec: number;
  readonly fragment: number;
  readonly kind: number;
  readonly records: number;
  readonly rawLength: number;
  /** The payload starts here. */
  readonly payload: number;
}

/** Gives undefined if they are cut short. */
export function readDetails(source: Uint8Array, start: number, end: number): Details | undefined {
  const reader = new VarintReader(source, start + CRC_BYTES, end);
  try {
    const flags = reader.byte();
    const records = reader.number() >>> 0;
    const rawLength = reader.number() >>> 0;
    return {
      codec: flags & 15,
      fragment: (flags >> 4) & 3,
      kind: flags >> 6,
      records,
      rawLength,
      payload: reader.at,
    };
  } catch {
    return undefined;
  }
}

/** Gives the most that a batch of this form and size takes when it is whole. */
export function wholeBytesAtMost(form: number, sizeBytes: number): number {
  return form === Form.whole ? sizeBytes : sizeBytes + BATCH_HEADER_BYTES;
}

/** Writes the whole batch at `at`, and gives where it ends. A damaged one fails its checksum, as it would have whole. */
export function writeWhole(
  target: Buffer,
  at: number,
  source: Buffer,
  batch: StoredBatch,
  ids: Uint8Array,
): number {
  const { form, start, end } = batch;
  if (form === Form.whole) return copyBytes(source, start, end, target, at);
  const details = form === Form.detailed ? readDetails(source, start, end) : undefined;
  const payload = details?.payload ?? Math.min(end, start + CRC_BYTES);
  copyBytes(source, start, start + CRC_BYTES, target, at);
  target.writeUInt32LE(end - payload, at + 4);
  target.writeUInt32LE(details?.rawLength ?? end - payload, at + 8);
  target.writeUInt32LE(batch.partition, at + 12);
  target.writeUInt32LE(batch.map, at + 16);
  target.writeUInt32LE(batch.number, at + 20);
  target.writeInt32LE((details?.records ?? countRecords(source, payload, end)) | 0, at + 24);
  target.writeUInt32LE(details ? details.codec | (details.fragment << 8) | (details.kind << 16) : 0, at + 28);
  const id = batch.attempt * ATTEMPT_BYTES;
  copyBytes(ids, id, id + ATTEMPT_BYTES, target, at + ATTEMPT_OFFSET);
  return copyBytes(source, payload, end, target, at + BATCH_HEADER_BYTES);
}

/** Gives -1 unless the bytes are whole records. */
function countRecords(source: Uint8Array, at: number, end: number): number {
  let records = 0;
  for (; at < end; records++) {
    let length = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      if (at === end || shift > 21) return -1;
      length |= ((byte = source[at++]!) & 0x7f) << shift;
    }
    at += length;
  }
  return at === end ? records : -1;
}
