// Keys that say what they are: a byte for the kind, and then the value in that kind's codec.
import { isDate, isUint8Array } from 'node:util/types';
import { kindOf } from '#common/arguments';
import type { Codec, OrderedKey } from './api.ts';
import { decodeParts, encodePart } from './key-parts.ts';
import { view } from './layout.ts';
import { bytes, cannotTake, unreadable, utf8 } from './plain-codecs.ts';
import { bigint, date, number } from './scalar-codecs.ts';

/** The bytes below this one would be escaped in an array. */
const FIRST_TAG = 2;
const NOTHING = new Uint8Array(0);

interface Kind {
  readonly has: (value: unknown) => boolean;
  readonly codec: Codec<OrderedKey>;
}

function only(constant: null | boolean): Kind {
  return { has: (value) => value === constant, codec: { encode: () => NOTHING, decode: () => constant } };
}

const array: Codec<readonly OrderedKey[]> = {
  encode: (items) => Buffer.concat(Array.from(items, (item) => encodePart(ordered.encode(item)))),
  decode: (encoded) => decodeParts('ordered', encoded).map((part) => ordered.decode(part)),
};

/** The kinds are in the order of their keys. */
const KINDS: readonly Kind[] = [
  only(null),
  only(false),
  only(true),
  { has: (value) => typeof value === 'number', codec: number },
  { has: (value) => typeof value === 'bigint', codec: bigint },
  { has: (value) => typeof value === 'object' && isDate(value), codec: date },
  { has: (value) => typeof value === 'string', codec: utf8 },
  { has: isUint8Array, codec: bytes },
  { has: Array.isArray, codec: array },
];

export const ordered: Codec<OrderedKey> = {
  encode(value) {
    const index = KINDS.findIndex(({ has }) => has(value));
    if (index < 0)
      cannotTake(
        'ordered',
        `${kindOf(value)}: a key is a string, number, bigint, boolean, Date, Uint8Array, null, or an array of those`,
      );
    const body = KINDS[index]!.codec.encode(value);
    const tagged = Buffer.allocUnsafe(1 + body.length);
    tagged[0] = FIRST_TAG + index;
    tagged.set(body, 1);
    return tagged;
  },
  decode(tagged) {
    const kind = KINDS[tagged[0]! - FIRST_TAG];
    if (!kind) throw unreadable('ordered', 'its first byte names no kind');
    return kind.codec.decode(view(tagged, 1, tagged.length));
  },
};
