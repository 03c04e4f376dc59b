import { isUtf8 } from 'node:buffer';
import { inspect } from 'node:util';

/** More than is reported of any key. */
const SHOWN = 400;

/** Gives a key as a person would recognize it. Bytes that are not text are given in hexadecimal. */
export function keyText(key: unknown): string {
  if (typeof key === 'string') return key;
  if (!(key instanceof Uint8Array))
    return inspect(key, { breakLength: Infinity, compact: true, maxStringLength: SHOWN });
  const start = Buffer.from(key.subarray(0, SHOWN));
  return isUtf8(key) ? start.toString() : `0x${start.toString('hex')}`;
}
