import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import type { Random } from '#common/runtime/random';

/** Makes seeded choices. Each user of one seed may have its own `stream`, so that its pace changes no other's rolls. */
export class Dice implements Random {
  readonly #generator;

  constructor(seed: number, stream = 0) {
    this.#generator = xoroshiro128plus(seed);
    // Without a jump, neighbouring seeds would begin with similar numbers.
    for (let jumps = 0; jumps <= stream; jumps++) this.#generator.jump();
  }

  fraction() {
    return uniformFloat64(this.#generator);
  }

  hex(bytes: number) {
    return this.bytes(bytes).toString('hex');
  }

  bytes(length: number) {
    const bytes = Buffer.allocUnsafe(length + 3);
    for (let at = 0; at < length; at += 4) bytes.writeInt32LE(this.#generator.next(), at);
    return bytes.subarray(0, length);
  }

  /** Both ends are included. */
  between(low: number, high: number) {
    return low + Math.floor(this.fraction() * (high - low + 1));
  }

  below(limit: number) {
    return this.between(0, limit - 1);
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  pick<T>(items: readonly T[]) {
    return items[this.between(0, items.length - 1)]!;
  }

  /** Gives every choice once in a random order, and then again, so that even a short run meets them all. */
  *deal<T>(choices: readonly T[]): Generator<T, never> {
    for (;;) {
      const deck = [...choices];
      while (deck.length > 0) yield* deck.splice(this.between(0, deck.length - 1), 1);
    }
  }
}
