import { ShoalError } from '#common/errors';
import { borrowKeyBytes, checkPartitionCount, type Key } from './hash.ts';

/**
 * Bounds from sampled keys, in byte order, as strings that survive JSON (they are hexadecimal).
 * There are `partitions - 1` of them, or fewer when the sample has too few distinct keys.
 */
export function rangeBounds(sample: Iterable<Uint8Array | string>, partitions: number): string[] {
  checkPartitionCount(partitions);
  const keys = sortedCopies(sample);
  const bounds: string[] = [];
  let start = 0;
  for (const [index, key] of keys.entries()) {
    const previous = keys[index - 1];
    const partitionsLeft = partitions - bounds.length;
    // A share is cut from what is left, so one frequent key does not starve the partitions after it.
    const share = Math.floor((keys.length - start) / partitionsLeft);
    if (!previous || index - start < share || key.equals(previous)) continue;
    bounds.push(key.toString('hex', 0, commonPrefixLength(previous, key) + 1));
    start = index;
  }
  return bounds;
}

/** Maps a key to the number of bounds at or below it, so partitions follow the byte order of keys. */
export function rangePartitioner(bounds: readonly string[]): (key: Uint8Array | string) => number {
  const decoded = decodeBounds(bounds);
  return (key) => {
    const bytes = borrowKeyBytes(key);
    let low = 0;
    let high = decoded.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (isBelow(bytes, decoded[middle] as Uint8Array)) high = middle;
      else low = middle + 1;
    }
    return low;
  };
}

function sortedCopies(sample: Iterable<Key>): Buffer[] {
  if (typeof sample !== 'object' || !(Symbol.iterator in Object(sample)) || ArrayBuffer.isView(sample)) {
    throw new ShoalError('INVALID_ARGUMENT', 'the sample must be a list, or another iterable, of keys');
  }
  return Array.from(sample, (key) => Buffer.from(borrowKeyBytes(key))).sort((a, b) => a.compare(b));
}

function decodeBounds(bounds: unknown): Uint8Array[] {
  if (!Array.isArray(bounds)) {
    throw new ShoalError('INVALID_ARGUMENT', 'bounds must be the list that rangeBounds() returned');
  }
  let previous = '';
  return Array.from(bounds, (bound: unknown, index) => {
    if (typeof bound !== 'string' || bound.length % 2 !== 0 || /[^0-9a-f]/.test(bound)) {
      throw new ShoalError('INVALID_ARGUMENT', `bound ${index} is not one that rangeBounds() returned`);
    }
    if (bound < previous) {
      throw new ShoalError(
        'INVALID_ARGUMENT',
        `bounds must ascend, but bound ${index} is below the one before`,
      );
    }
    previous = bound;
    return new Uint8Array(Buffer.from(bound, 'hex'));
  });
}

function commonPrefixLength(a: Uint8Array, b: Uint8Array): number {
  const limit = Math.min(a.length, b.length);
  let length = 0;
  while (length < limit && a[length] === b[length]) length++;
  return length;
}

// Bounds are a few bytes long, where a loop beats the call into Buffer.compare.
function isBelow(key: Uint8Array, bound: Uint8Array): boolean {
  const at = commonPrefixLength(key, bound);
  return at < bound.length && (at === key.length || (key[at] as number) < (bound[at] as number));
}
