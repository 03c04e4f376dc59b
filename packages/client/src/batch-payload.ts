// In a batch, each record follows its length as a varint: seven bits a byte, lowest first.

export { varintBytes as lengthBytes } from '#common/protocol/varints';

/** Gives the offset after it. */
export function writeLength(target: Uint8Array, offset: number, length: number): number {
  for (; length >= 0x80; length >>>= 7) target[offset++] = length | 0x80;
  target[offset] = length;
  return offset + 1;
}

/** Lengths are written in their shortest form, so `lengthBytes` says how far this has read. */
export function readLength(source: Uint8Array, offset: number): number {
  let length = 0;
  for (let shift = 0; ; shift += 7) {
    const byte = source[offset++] ?? 0;
    length |= (byte & 0x7f) << shift;
    if (byte < 0x80) return length >>> 0;
  }
}

/** lz4-napi puts the raw length before a block. A batch's header has it already, so it is not stored. */
export const LZ4_PREFIX_BYTES = 4;
