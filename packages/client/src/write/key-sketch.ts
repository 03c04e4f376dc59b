import { heaviestFirst, MAX_MAP_KEYS, shortKey } from '#common/protocol/heavy-keys';
import type { HeavyKey } from '#common/protocol/messages';

/** A table with this many keys takes the median count off each, which frees at least half of it. */
const CAPACITY = 512;
/** The mean gap between samples grows by one with each this many records, up to a limit. */
const RECORDS_PER_STEP = 1024;
const MAX_MEAN_GAP = 64;

interface Counter extends HeavyKey {
  samples: number;
}

/** Finds an attempt's heaviest keys in bounded memory: a Misra-Gries summary of a sample of its records. */
export class KeySketch {
  readonly #counters = new Map<string, Counter>();
  #seen = 0;
  #gap = 1;
  #untilSample = 1;
  /** Gaps vary so that input with a period is sampled fairly. A fixed seed makes a rerun report the same. */
  #random = 1;

  /** Counts a record, and says whether its key is wanted for `add`. */
  wantsNext(): boolean {
    return --this.#untilSample <= 0;
  }

  /** The sampled record stands for all since the last one. */
  add(partition: number, text: string): void {
    const key = shortKey(text);
    const name = `${partition} ${key}`;
    const counter = this.#counters.get(name) ?? { partition, key, records: 0, samples: 0 };
    counter.records += this.#gap;
    counter.samples++;
    this.#counters.set(name, counter);
    if (this.#counters.size >= CAPACITY) this.#makeRoom();

    this.#seen += this.#gap;
    const meanGap = Math.min(MAX_MEAN_GAP, Math.ceil(this.#seen / RECORDS_PER_STEP));
    this.#random = (this.#random * 48_271) % 0x7fffffff;
    this.#untilSample = this.#gap = 1 + (this.#random % (2 * meanGap - 1));
  }

  /** A key that was sampled once may have occurred once, so it is left out. */
  heaviest(): HeavyKey[] {
    const repeated = [...this.#counters.values()].filter(({ samples }) => samples > 1);
    return heaviestFirst(repeated, MAX_MAP_KEYS).map(({ partition, key, records }) => ({
      partition,
      key,
      records,
    }));
  }

  #makeRoom(): void {
    const median = Float64Array.from(this.#counters.values(), ({ records }) => records).sort()[CAPACITY / 2]!;
    for (const [name, counter] of this.#counters)
      if ((counter.records -= median) <= 0) this.#counters.delete(name);
  }
}
