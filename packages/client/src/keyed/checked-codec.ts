import { isUint8Array } from 'node:util/types';
import { ShoalError } from '#common/errors';
import { checkMethods, refuse } from '#common/arguments';
import type { Codec } from './api.ts';
import * as plain from './plain-codecs.ts';
import { isPromise, refusePromise, ResultCheck } from './result-check.ts';

/** Wraps a caller's codec, to refuse results that would be stored or read as something else. */
export function checkedCodec<T>(role: string, codec: Codec<T>): Codec<T> {
  checkMethods(role, 'a codec, such as codecs.utf8', codec, ['encode', 'decode']);
  if ([plain.bytes, plain.utf8, plain.json].includes(codec)) return codec;
  const [encoder, decoder] = [`the ${role} codec's encode()`, `the ${role} codec's decode()`];
  const decoded = new ResultCheck(decoder);
  return {
    encode(value) {
      const bytes: unknown = codec.encode(value);
      if (bytes instanceof Uint8Array || isUint8Array(bytes)) return bytes;
      return isPromise(bytes)
        ? refusePromise(encoder, bytes)
        : refuse(`the result of ${encoder}`, 'a Uint8Array', bytes);
    },
    decode(bytes) {
      const value = codec.decode(bytes);
      if (typeof value !== 'object' || value === null) return value;
      if (ArrayBuffer.isView(value) && reachesOutside(value, bytes)) {
        const fault = `${decoder} returned a view of other records`;
        throw new ShoalError(
          'INVALID_ARGUMENT',
          `${fault}: bytes.buffer is shared, so use bytes.slice().buffer`,
        );
      }
      decoded.check(value);
      return value;
    },
  };
}

function reachesOutside(view: ArrayBufferView, bytes: Uint8Array): boolean {
  if (view.buffer !== bytes.buffer) return false;
  return (
    view.byteOffset < bytes.byteOffset || view.byteOffset + view.byteLength > bytes.byteOffset + bytes.length
  );
}
