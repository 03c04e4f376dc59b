import { mix } from '../support/dataset.ts';

/** Seeded choices. Each user has its own `stream`, so that one's pace does not change another's rolls. */
export class Dice {
  readonly #seed: number;
  #rolls = 0;

  constructor(seed: number, stream: number) {
    this.#seed = mix(seed, stream);
  }

  below(limit: number): number {
    return mix(this.#seed, this.#rolls++) % limit;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)]!;
  }

  /** Every choice once in a random order, and then again, so that even a short run meets them all. */
  *deal<T>(choices: readonly T[]): Generator<T, never> {
    for (;;) {
      const deck = [...choices];
      while (deck.length > 0) yield* deck.splice(this.below(deck.length), 1);
    }
  }
}
