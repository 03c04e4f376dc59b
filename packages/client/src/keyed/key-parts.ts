// Several byte strings as one, which is ordered by the first, then by the second, and so on.
// Each part ends in 00. Within a part, 00 is written as 01 01, and 01 as 01 02.
import { unreadable } from './plain-codecs.ts';

const END = 0;
const ESCAPE = 1;

/** Gives a new buffer, which ends in `spareBytes` for the caller to fill. */
export function encodePart(part: Uint8Array, spareBytes = 0): Buffer {
  let length = part.length + 1;
  for (let at = 0; at < part.length; at++) if (part[at]! <= ESCAPE) length++;
  const bytes = Buffer.allocUnsafe(length + spareBytes);
  let filled = 0;
  for (let at = 0; at < part.length; at++) {
    const byte = part[at]!;
    if (byte <= ESCAPE) bytes[filled++] = ESCAPE;
    bytes[filled++] = byte <= ESCAPE ? byte + 1 : byte;
  }
  bytes[filled] = END;
  return bytes;
}

/** Gives a copy of each part. `codec` is named if the bytes are not parts, or not `count` of them. */
export function decodeParts(codec: string, bytes: Uint8Array, count?: number): Uint8Array[] {
  const plain = Buffer.allocUnsafe(bytes.length);
  const parts: Uint8Array[] = [];
  let [start, filled] = [0, 0];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at]!;
    if (byte !== END) plain[filled++] = byte === ESCAPE ? bytes[++at]! - 1 : byte;
    else {
      parts.push(new Uint8Array(plain.buffer, plain.byteOffset + start, filled - start));
      start = filled;
    }
  }
  if (start < filled) throw unreadable(codec, 'its last part has no end');
  if (parts.length !== (count ?? parts.length))
    throw unreadable(codec, `it has ${parts.length} parts, not ${count}`);
  return parts;
}
