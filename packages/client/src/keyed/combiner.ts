import type { PairCodec } from './pair-codec.ts';

/** The heap that a key costs beyond its bytes. */
const ENTRY_BYTES = 160;

interface Held<V> {
  readonly partition: number;
  value: V;
  valueBytes: number;
  writes: number;
}

/** Holds one value for each key, and estimates their memory. */
export class Combiner<K, V> {
  heldBytes = 0;
  readonly #codec: PairCodec<K, V>;
  readonly #combine: (a: V, b: V) => V;
  /** By the key's bytes, as Latin-1. */
  readonly #held = new Map<string, Held<V>>();

  constructor(codec: PairCodec<K, V>, combine: (a: V, b: V) => V) {
    this.#codec = codec;
    this.#combine = combine;
  }

  add(partition: number, keyBytes: Uint8Array, written: V): void {
    const name = Buffer.from(keyBytes.buffer, keyBytes.byteOffset, keyBytes.length).toString('latin1');
    const codec = this.#codec.value;
    // The caller may reuse an object, as after any write.
    const value =
      codec && typeof written === 'object' ? codec.decode(new Uint8Array(codec.encode(written))) : written;
    const held = this.#held.get(name);
    if (!held) {
      const valueBytes = this.#sizeOf(value);
      this.#held.set(name, { partition, value, valueBytes, writes: 1 });
      this.heldBytes += ENTRY_BYTES + name.length + valueBytes;
      return;
    }
    held.value = this.#combine(held.value, value);
    held.writes++;
    // A value may grow by what is merged into it. Measuring it whole each time it has had twice the writes stays linear.
    const measured = (held.writes & (held.writes - 1)) === 0;
    const grows = typeof value === 'object' || typeof value === 'string';
    const valueBytes = measured
      ? this.#sizeOf(held.value)
      : held.valueBytes + (grows ? this.#sizeOf(value) : 0);
    this.heldBytes += valueBytes - held.valueBytes;
    held.valueBytes = valueBytes;
  }

  /** Each entry is gone once it has been given. */
  *drain(): Generator<[partition: number, record: Uint8Array], void> {
    for (const [name, { partition, value, valueBytes }] of this.#held) {
      const record = this.#codec.encode(Buffer.from(name, 'latin1'), value);
      this.#held.delete(name);
      this.heldBytes -= ENTRY_BYTES + name.length + valueBytes;
      yield [partition, record];
    }
  }

  #sizeOf(value: V): number {
    return this.#codec.value?.encode(value).length ?? 0;
  }
}
