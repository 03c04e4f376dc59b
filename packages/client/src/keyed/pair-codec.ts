import { ShoalError } from '#common/errors';
import type { Codec, KeyValueOptions } from './api.ts';
import { compareBytes, joinRecord, KEYS_AND_VALUES, KEYS_ONLY, type Layout, view } from './layout.ts';

/** Turns a key and a value into one record, and back. */
export class PairCodec<K, V> {
  readonly layout: Layout;
  readonly key: Codec<K>;
  readonly value: Codec<V> | undefined;

  constructor(options: KeyValueOptions<K, V>) {
    const { key, value } = { ...options };
    for (const codec of (value === undefined ? [key] : [key, value]) as (
      Partial<Codec<unknown>> | undefined
    )[]) {
      if (typeof codec?.encode !== 'function' || typeof codec.decode !== 'function')
        throw new ShoalError('INVALID_ARGUMENT', 'key and value must be codecs, such as codecs.utf8');
    }
    this.key = key;
    this.value = value;
    this.layout = value ? KEYS_AND_VALUES : KEYS_ONLY;
  }

  encode(keyBytes: Uint8Array, value: V): Uint8Array {
    const codec = this.value;
    if (codec) return joinRecord(keyBytes, () => codec.encode(value));
    if (value === undefined) return keyBytes;
    throw new ShoalError(
      'INVALID_ARGUMENT',
      'a value was written, but keyValue() was given no codec for values',
    );
  }

  decode(record: Uint8Array): [K, V] {
    return [this.keyIn(record), this.valueIn(record)];
  }

  keyIn(record: Uint8Array): K {
    const { layout } = this;
    return this.key.decode(
      this.value ? view(record, layout.keyStart(record, 0), layout.keyEnd(record, 0, record.length)) : record,
    );
  }

  valueIn(record: Uint8Array): V {
    return this.value?.decode(view(record, this.layout.keyEnd(record, 0, record.length), record.length)) as V;
  }

  sameKey(a: Uint8Array, b: Uint8Array): boolean {
    const { layout } = this;
    // Equal keys have equal lengths before them.
    return compareBytes(a, 0, layout.keyEnd(a, 0, a.length), b, 0, layout.keyEnd(b, 0, b.length)) === 0;
  }
}
