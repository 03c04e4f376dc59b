// Numbers and dates, as bytes that are in the order of their values.
import { isDate } from 'node:util/types';
import { kindOf } from '#common/arguments';
import type { Codec } from './api.ts';
import { cannotTake, unreadable } from './plain-codecs.ts';

const DOUBLE_BYTES = 8;
const LENGTH_BYTES = 4;
const SIGN = 0x80;
/** A NaN has many forms, and all must be one key. This one is above Infinity. */
const NAN = [0xff, 0xf8, 0, 0, 0, 0, 0, 0];

/** Reverses the order of byte strings of which none starts another. It works in place. */
export function invert(bytes: Buffer): Buffer {
  for (let at = 0; at < bytes.length; at++) bytes[at]! ^= 0xff;
  return bytes;
}

/** Sets the top bit of what is not negative and inverts the rest, so that a larger magnitude comes first below zero. */
function withSign(magnitude: Buffer, isNegative: boolean): Buffer {
  magnitude[0]! |= SIGN;
  return isNegative ? invert(magnitude) : magnitude;
}

function withoutSign(bytes: Uint8Array): { magnitude: Buffer; isNegative: boolean } {
  const isNegative = bytes[0]! < SIGN;
  const magnitude = isNegative ? invert(Buffer.from(bytes)) : Buffer.from(bytes);
  magnitude[0]! ^= SIGN;
  return { magnitude, isNegative };
}

function decodeDouble(codec: string, bytes: Uint8Array): number {
  if (bytes.length !== DOUBLE_BYTES)
    throw unreadable(codec, `it has ${bytes.length} bytes, not ${DOUBLE_BYTES}`);
  const { magnitude, isNegative } = withoutSign(bytes);
  return isNegative ? -magnitude.readDoubleBE() : magnitude.readDoubleBE();
}

/** The magnitude is a big-endian double. */
export const number: Codec<number> = {
  encode(value) {
    if (typeof value !== 'number') cannotTake('number', kindOf(value));
    if (Number.isNaN(value)) return Buffer.from(NAN);
    const magnitude = Buffer.allocUnsafe(DOUBLE_BYTES);
    magnitude.writeDoubleBE(Math.abs(value));
    return withSign(magnitude, value < 0);
  },
  decode: (bytes) => decodeDouble('number', bytes),
};

/** A date is the number of its milliseconds. */
export const date: Codec<Date> = {
  encode(value) {
    if (!isDate(value)) cannotTake('date', kindOf(value));
    return Number.isNaN(value.getTime())
      ? cannotTake('date', 'an invalid Date')
      : number.encode(value.getTime());
  },
  decode: (bytes) => new Date(decodeDouble('date', bytes)),
};

/** The magnitude is the count of its bytes and then those, both big-endian. */
export const bigint: Codec<bigint> = {
  encode(value) {
    if (typeof value !== 'bigint') cannotTake('bigint', kindOf(value));
    const digits = (value < 0n ? -value : value).toString(16);
    const length = Math.ceil(digits.length / 2);
    const magnitude = Buffer.allocUnsafe(LENGTH_BYTES + length);
    magnitude.write(digits.padStart(2 * length, '0'), magnitude.writeUInt32BE(length), 'hex');
    return withSign(magnitude, value < 0n);
  },
  decode(bytes) {
    const { magnitude, isNegative } = withoutSign(bytes);
    if (bytes.length <= LENGTH_BYTES || magnitude.readUInt32BE() !== bytes.length - LENGTH_BYTES)
      throw unreadable('bigint', 'its length is wrong');
    const value = BigInt(`0x${magnitude.toString('hex', LENGTH_BYTES)}`);
    return isNegative ? -value : value;
  },
};
