import { ShoalError } from '#common/errors';
import { checkOptions } from '#common/arguments';
import type { Codec, KeyValueOptions } from './api.ts';
import { checkedCodec } from './checked-codec.ts';
import { canonicalKey } from './json.ts';
import { joinRecord, KEYS_AND_VALUES, KEYS_ONLY, type Layout, view } from './layout.ts';
import { json } from './plain-codecs.ts';

/** Turns a key and a value into one record, and back. */
export class PairCodec<K, V> {
  readonly layout: Layout;
  readonly value: Codec<V> | undefined;
  readonly #key: Codec<K>;
  readonly #hasJsonKeys: boolean;

  constructor(options: KeyValueOptions<K, V>) {
    checkOptions('keyValue', options, ['key', 'value']);
    const { key, value } = options;
    this.#key = checkedCodec('key', key);
    this.value = value === undefined ? undefined : checkedCodec('value', value);
    this.#hasJsonKeys = key.encode === json.encode;
    this.layout = value ? KEYS_AND_VALUES : KEYS_ONLY;
  }

  /** The one form of all keys that are equal to this one. */
  canonical(key: K): K {
    return this.#hasJsonKeys ? (canonicalKey(key) as K) : key;
  }

  /** Encodes a key from `canonical`, which has checked a JSON one already. */
  encodeKey(key: K): Uint8Array {
    return this.#hasJsonKeys ? Buffer.from(JSON.stringify(key)) : this.#key.encode(key);
  }

  encode(keyBytes: Uint8Array, value: V): Uint8Array {
    const codec = this.value;
    return codec ? joinRecord(keyBytes, () => codec.encode(value)) : keyBytes;
  }

  checkValue(value: V): void {
    if (this.value || value === undefined) return;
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
    return this.#key.decode(
      this.value ? view(record, layout.keyStart(record, 0), layout.keyEnd(record, 0, record.length)) : record,
    );
  }

  valueIn(record: Uint8Array): V {
    return this.value?.decode(view(record, this.layout.keyEnd(record, 0, record.length), record.length)) as V;
  }
}
