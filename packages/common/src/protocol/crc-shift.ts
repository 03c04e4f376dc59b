// A CRC is linear: two runs over the same bytes from different starting values differ by the difference of those
// values times x^(8 × length), modulo the polynomial. So one pass over a payload can serve two checksums.

/** CRC-32's polynomial. Bit 31 stands for x^0. */
const POLYNOMIAL = 0xedb88320;

function multiply(a: number, b: number): number {
  let product = 0;
  for (; a !== 0; a <<= 1) {
    product ^= b & (a >> 31);
    b = (b >>> 1) ^ (POLYNOMIAL & -(b & 1));
  }
  return product;
}

/** x^(8 × 2^n) for each n. */
const POWERS = [1 << 23];
while (POWERS.length < 32) POWERS.push(multiply(POWERS.at(-1)!, POWERS.at(-1)!));

/** Turns `crc32(bytes, from)` into `crc32(bytes, to)`, from the length of the bytes alone. */
export function restartCrc(crc: number, from: number, to: number, length: number): number {
  let difference = from ^ to;
  for (let bit = 0; length !== 0; bit++, length >>>= 1) {
    if (length & 1) difference = multiply(POWERS[bit]!, difference);
  }
  return (crc ^ difference) >>> 0;
}

const BYTE_TABLE = Int32Array.from({ length: 256 }, (_, byte) => multiply(POWERS[0]!, byte));

/** Checksums a few bytes, for which a call into the native library costs more than the work. */
export function shortCrc(bytes: Uint8Array, from: number, to: number): number {
  let crc = -1;
  for (let at = from; at < to; at++) crc = (crc >>> 8) ^ BYTE_TABLE[(crc ^ bytes[at]!) & 0xff]!;
  return ~crc >>> 0;
}
