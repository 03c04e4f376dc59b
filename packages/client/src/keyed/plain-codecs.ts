import { isUint8Array } from 'node:util/types';
import { messageOf, ShoalError } from '#common/errors';
import type { Codec } from './api.ts';
import { toJson } from './json.ts';

const decoder = new TextDecoder('utf-8', { ignoreBOM: true, fatal: true });

export function cannotTake(codec: string, what: string): never {
  throw new ShoalError('INVALID_ARGUMENT', `the ${codec} codec cannot take ${what}`);
}

export function unreadable(codec: string, cause: unknown): ShoalError {
  const fault = `the ${codec} codec cannot read a record that was written some other way`;
  return new ShoalError('INVALID_ARGUMENT', `${fault}: ${messageOf(cause)}`, { cause });
}

export const bytes: Codec<Uint8Array> = {
  encode: (value) => (isUint8Array(value) ? value : cannotTake('bytes', `a value of type ${typeof value}`)),
  decode: (value) => value,
};

export const utf8: Codec<string> = {
  encode(text) {
    if (typeof text !== 'string') cannotTake('utf8', `a value of type ${typeof text}`);
    // UTF-8 would turn different keys into the same bytes.
    return /\p{Surrogate}/u.test(text) ? cannotTake('utf8', 'half of a surrogate pair') : Buffer.from(text);
  },
  decode(value) {
    try {
      return decoder.decode(value);
    } catch (cause) {
      throw unreadable('utf8', cause);
    }
  },
};

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- like JSON.parse, it leaves the type to the caller
export const json: Codec<any> = {
  encode: (value) => Buffer.from(toJson(value)),
  decode(value): unknown {
    try {
      return JSON.parse(decoder.decode(value));
    } catch (cause) {
      throw unreadable('json', cause);
    }
  },
};
