// A record is its key's length as a varint, the key, and then the value. With no values, it is only the key.
import { ShoalError } from '#common/errors';
import { lengthBytes, readLength, writeLength } from '../batch-payload.ts';

export function joinRecord(key: Uint8Array, encodeValue: () => Uint8Array): Uint8Array {
  // A codec may reuse its buffer, and the key's may be the value's.
  const keyCopy = Buffer.from(key);
  const value = encodeValue();
  const record = Buffer.allocUnsafe(lengthBytes(key.length) + key.length + value.length);
  const at = writeLength(record, 0, key.length);
  record.set(keyCopy, at);
  record.set(value, at + key.length);
  return record;
}

/** Where the keys lie in records, each of which is `bytes[start, end)`. */
export interface Layout {
  readonly hasValues: boolean;
  keyStart(bytes: Uint8Array, start: number): number;
  keyEnd(bytes: Uint8Array, start: number, end: number): number;
}

export const KEYS_ONLY: Layout = {
  hasValues: false,
  keyStart: (_, start) => start,
  keyEnd: (_, __, end) => end,
};

export const KEYS_AND_VALUES: Layout = {
  hasValues: true,
  keyStart: (bytes, start) => start + lengthBytes(readLength(bytes, start)),
  keyEnd(bytes, start, end) {
    const length = readLength(bytes, start);
    const keyEnd = start + lengthBytes(length) + length;
    if (keyEnd <= end) return keyEnd;
    throw new ShoalError(
      'INVALID_ARGUMENT',
      'a record is not a key and a value: it was written some other way',
    );
  },
};

/** Cheaper than `subarray`. */
export function view(bytes: Uint8Array, start: number, end: number): Uint8Array {
  return new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start);
}

/** Keys mostly differ within this many bytes. Past it, the call into Buffer.compare pays for itself. */
const INLINE_BYTES = 32;

export function compareBytes(
  a: Uint8Array,
  aStart: number,
  aEnd: number,
  b: Uint8Array,
  bStart: number,
  bEnd: number,
): number {
  const shared = Math.min(aEnd - aStart, bEnd - bStart, INLINE_BYTES);
  for (let at = 0; at < shared; at++) {
    const difference = a[aStart + at]! - b[bStart + at]!;
    if (difference !== 0) return difference;
  }
  if (shared < INLINE_BYTES) return aEnd - aStart - (bEnd - bStart);
  return Buffer.compare(view(a, aStart, aEnd), view(b, bStart, bEnd));
}
