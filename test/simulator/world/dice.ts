import type { Random } from '#common/runtime/random';

/** Seeded randomness: a Weyl sequence through MurmurHash3's finalizer. */
export class Dice implements Random {
  #state: number;

  constructor(seed: number) {
    this.#state = mix(seed + 1);
  }

  fraction() {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    return mix(this.#state) / 2 ** 32;
  }

  hex(bytes: number) {
    return this.bytes(bytes).toString('hex');
  }

  bytes(length: number) {
    const bytes = Buffer.allocUnsafe(length + 3);
    for (let at = 0; at < length; at += 4) bytes.writeUInt32LE(this.fraction() * 2 ** 32, at);
    return bytes.subarray(0, length);
  }

  /** Both ends are included. */
  between(low: number, high: number) {
    return low + Math.floor(this.fraction() * (high - low + 1));
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  pick<T>(items: readonly T[]) {
    return items[this.between(0, items.length - 1)]!;
  }
}

function mix(value: number) {
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return (value ^ (value >>> 16)) >>> 0;
}
