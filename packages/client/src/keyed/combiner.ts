import { checkedFold } from './fold.ts';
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
  /** The map's key is the record's key, as Latin-1. */
  readonly #held = new Map<string, Held<V>>();
  #merging = false;

  constructor(codec: PairCodec<K, V>, combine: (a: V, b: V) => V) {
    this.#codec = codec;
    this.#combine = checkedFold('combine', combine);
  }

  /** A merge has failed, and may have left earlier writes half changed. */
  get spoiled(): boolean {
    return this.#merging;
  }

  add(partition: number, keyBytes: Uint8Array, written: V): void {
    const name = Buffer.from(keyBytes.buffer, keyBytes.byteOffset, keyBytes.length).toString('latin1');
    const held = this.#held.get(name);
    if (!held) {
      const first = { partition, ...this.#copy(written), writes: 1 };
      this.#held.set(name, first);
      this.heldBytes += ENTRY_BYTES + name.length + first.valueBytes;
      return;
    }
    const before = held.valueBytes;
    // A value may grow by what is merged into it, unless it is a number or the like.
    const grows = typeof written === 'object' || typeof written === 'string';
    const next = grows ? this.#copy(written) : undefined;
    this.#merging = true;
    held.value = this.#combine(held.value, next ? next.value : written);
    held.valueBytes += next?.valueBytes ?? 0;
    held.writes++;
    // Measuring it whole each time it has had twice the writes stays linear.
    if ((held.writes & (held.writes - 1)) === 0) Object.assign(held, this.#copy(held.value));
    this.#merging = false;
    this.heldBytes += held.valueBytes - before;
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

  /** The caller may reuse an object, as after any write, and a codec may use up the one that it encodes. */
  #copy(value: V): Pick<Held<V>, 'value' | 'valueBytes'> {
    const codec = this.#codec.value;
    if (!codec) return { value, valueBytes: 0 };
    const bytes = codec.encode(value);
    return {
      value: typeof value === 'object' ? codec.decode(new Uint8Array(bytes)) : value,
      valueBytes: bytes.length,
    };
  }
}
