import murmur from 'murmurhash3js-revisited';
import { borrowKeyBytes, checkPartitionCount } from './key.ts';

/** MurmurHash3 (x86, 32 bits, seed 0, unsigned) of the bytes or the UTF-8, modulo `partitions`. */
export function hashPartition(key: Uint8Array | string, partitions: number): number {
  checkPartitionCount(partitions);
  return murmur.x86.hash32(borrowKeyBytes(key)) % partitions;
}
