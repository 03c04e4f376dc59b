// Codecs that are made of others, and keep or reverse their order.
import { kindOf } from '#common/arguments';
import type { Codec } from './api.ts';
import { checkedCodec } from './checked-codec.ts';
import { canonicalKey } from './json.ts';
import { decodeParts, encodePart } from './key-parts.ts';
import { cannotTake, json } from './plain-codecs.ts';
import { invert } from './scalar-codecs.ts';

/** Checks a caller's codec for a part of a key. Equal JSON values get equal bytes, as they do as whole keys. */
export function partCodec<T>(role: string, codec: Codec<T>): Codec<T> {
  const checked = checkedCodec(role, codec);
  if (codec.encode !== json.encode) return checked;
  return { encode: (value) => json.encode(canonicalKey(value)), decode: (bytes) => checked.decode(bytes) };
}

/** Arrays with one item for each codec, ordered by the first item, then by the second, and so on. */
export function tuple<T extends unknown[]>(...codecs: { [I in keyof T]: Codec<T[I]> }): Codec<Readonly<T>> {
  const parts = codecs.map((codec, index) => partCodec(`tuple item ${index}`, codec));
  return {
    encode(items) {
      if (!Array.isArray(items)) cannotTake('tuple', kindOf(items));
      if (items.length !== parts.length)
        cannotTake('tuple', `an array of length ${items.length}, only of length ${parts.length}`);
      return Buffer.concat(parts.map((codec, index) => encodePart(codec.encode(items[index]))));
    },
    decode: (bytes) =>
      decodeParts('tuple', bytes, parts.length).map((part, index) => parts[index]!.decode(part)) as T,
  };
}

/** The values of `codec`, from the greatest to the least. */
export function descending<T>(codec: Codec<T>): Codec<T> {
  const part = partCodec('descending', codec);
  return {
    encode: (value) => invert(encodePart(part.encode(value))),
    decode: (bytes) => part.decode(decodeParts('descending', invert(Buffer.from(bytes)), 1)[0]!),
  };
}
