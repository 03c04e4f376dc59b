import { types } from 'node:util';
import murmur from 'murmurhash3js-revisited';
import { ShoalError } from '#common/errors';

export type Key = Uint8Array | string;

const encoder = new TextEncoder();
const SCRATCH_BYTES = 384;
const MAX_UTF8_PER_UNIT = 3;
const scratch = new Uint8Array(SCRATCH_BYTES);
// Making a view costs more than hashing a short key, so there is one ready for each length.
const scratchViews = Array.from({ length: SCRATCH_BYTES + 1 }, (_, length) => scratch.subarray(0, length));

/** A key's bytes, or its UTF-8. The next call may overwrite the result. */
export function borrowKeyBytes(key: Key): Uint8Array {
  if (typeof key === 'string') {
    if (key.length * MAX_UTF8_PER_UNIT > SCRATCH_BYTES) return encoder.encode(key);
    return scratchViews[encoder.encodeInto(key, scratch).written] ?? encoder.encode(key);
  }
  // The second check admits arrays of another realm, as under Jest.
  if (key instanceof Uint8Array || types.isUint8Array(key)) return key;
  throw new ShoalError('INVALID_ARGUMENT', `a key must be a string or a Uint8Array, not ${typeof key}`);
}

export function checkPartitionCount(partitions: number): void {
  if (Number.isSafeInteger(partitions) && partitions >= 1) return;
  const shown = typeof partitions === 'number' ? partitions : typeof partitions;
  throw new ShoalError('INVALID_ARGUMENT', `partitions must be a whole number of at least 1, not ${shown}`);
}

/** MurmurHash3 (x86, 32 bits, seed 0, unsigned) of the bytes or the UTF-8, modulo `partitions`. */
export function hashPartition(key: Uint8Array | string, partitions: number): number {
  checkPartitionCount(partitions);
  return murmur.x86.hash32(borrowKeyBytes(key)) % partitions;
}
