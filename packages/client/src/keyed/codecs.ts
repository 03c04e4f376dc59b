import { isUint8Array } from 'node:util/types';
import { ShoalError } from '#common/errors';
import type { Codec } from './api.ts';

const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

function refuse(codec: string, what: string): never {
  throw new ShoalError('INVALID_ARGUMENT', `the ${codec} codec cannot take ${what}`);
}

const bytes: Codec<Uint8Array> = {
  encode: (value) => (isUint8Array(value) ? value : refuse('bytes', `a value of type ${typeof value}`)),
  decode: (value) => value,
};

const utf8: Codec<string> = {
  encode(text) {
    if (typeof text !== 'string') refuse('utf8', `a value of type ${typeof text}`);
    // UTF-8 would turn different keys into the same bytes.
    return /\p{Surrogate}/u.test(text) ? refuse('utf8', 'half of a surrogate pair') : Buffer.from(text);
  },
  decode: (value) => decoder.decode(value),
};

const json: Codec<unknown> = {
  encode(value) {
    const text = JSON.stringify(value) as string | undefined;
    // JSON would make these null.
    if (typeof value === 'number' && !Number.isFinite(value)) refuse('json', String(value));
    return Buffer.from(text ?? refuse('json', `a value of type ${typeof value}`));
  },
  decode: (value): unknown => JSON.parse(decoder.decode(value)),
};

export const codecs: {
  readonly bytes: Codec<Uint8Array>;
  readonly utf8: Codec<string>;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- like JSON.parse, it leaves the type to the caller
  readonly json: Codec<any>;
} = {
  bytes,
  utf8,
  json,
};
