// protobufjs makes an object for each number that it writes, which would be most of the cost of a tiny batch.
import { copyBytes } from '../bytes.ts';
import { ShoalError } from '../errors.ts';

/** Reads bytes and protobuf varints, and throws at any that run past the end. */
export class VarintReader {
  readonly bytes: Uint8Array;
  readonly end: number;
  at: number;

  constructor(bytes: Uint8Array, at = 0, end = bytes.length) {
    this.bytes = bytes;
    this.at = at;
    this.end = end;
  }

  get done(): boolean {
    return this.at >= this.end;
  }

  byte(): number {
    return this.bytes[this.skip(1)]!;
  }

  number(): number {
    let byte = this.byte();
    if (byte < 0x80) return byte;
    let value = byte & 0x7f;
    for (let weight = 0x80; byte >= 0x80; weight *= 0x80) {
      if (weight > 2 ** 63)
        throw new ShoalError('INVALID_ARGUMENT', 'malformed message: a varint is too long');
      value += ((byte = this.byte()) & 0x7f) * weight;
    }
    return value;
  }

  /** Reads a zigzag difference, and adds it to `before`, modulo 2^32. */
  changed(before: number): number {
    const zigzag = this.number();
    return (before + ((zigzag >>> 1) ^ -(zigzag & 1))) >>> 0;
  }

  /** Passes over some bytes, and gives where they start. */
  skip(length: number): number {
    const start = this.at;
    if ((this.at += length) > this.end)
      throw new ShoalError('INVALID_ARGUMENT', 'malformed message: a field runs past its end');
    return start;
  }
}

/** Writes bytes and protobuf varints into a buffer, which it replaces if that proves too small. */
export class VarintWriter {
  length = 0;
  #bytes: Buffer;

  constructor(bytes: Buffer = Buffer.allocUnsafe(256)) {
    this.#bytes = bytes;
  }

  byte(value: number): void {
    this.#makeRoom(1);
    this.#bytes[this.length++] = value;
  }

  number(value: number): void {
    for (; value >= 0x80; value = Math.floor(value / 0x80)) this.byte(value | 0x80);
    this.byte(value);
  }

  /** Writes the difference of two 32-bit numbers, in zigzag form. */
  change(before: number, now: number): void {
    const difference = (now - before) | 0;
    this.number(((difference << 1) ^ (difference >> 31)) >>> 0);
  }

  copy(source: Uint8Array, from: number, to: number): void {
    this.#makeRoom(to - from);
    this.length = copyBytes(source, from, to, this.#bytes, this.length);
  }

  /** Gives what has been written from `from` on. */
  written(from = 0): Buffer {
    return this.#bytes.subarray(from, this.length);
  }

  #makeRoom(length: number): void {
    if (this.length + length > this.#bytes.length)
      this.#bytes = Buffer.concat([this.written()], 2 * (this.length + length));
  }
}

export function varintBytes(value: number): number {
  return value < 0x80 ? 1 : Math.ceil((32 - Math.clz32(value)) / 7);
}
