import { Counter, exponentialBuckets, Gauge, Histogram, type LabelValues, type Registry } from 'prom-client';
import type { Clock } from './runtime/clock.ts';
import type { Random } from './runtime/random.ts';

/** Starts timing an operation, and gives the function that ends it. */
export type Stopwatch<Label extends string = never> = (labels?: LabelValues<Label>) => () => void;

/** The buckets run from 0.1 ms to about 26 s. */
const LATENCY_BUCKETS = exponentialBuckets(0.0001, 4, 10);

const untimed = (): void => undefined;

interface MeterOptions {
  readonly registry: Registry;
  readonly prefix: string;
  readonly clock: Clock;
  readonly random: Random;
  /** The share of operations that are timed. */
  readonly sampleRate: number;
}

/** Declares a daemon's metrics. */
export class Meter {
  readonly #options: MeterOptions;

  constructor(options: MeterOptions) {
    this.#options = options;
  }

  counter<Label extends string = never>(
    name: string,
    help: string,
    labelNames: Label[] = [],
  ): Counter<Label> {
    return new Counter({ ...this.#common(name, help), labelNames });
  }

  /** `read` runs at each scrape, and gives the value or every labelled series. */
  gauge<Label extends string = never>(
    name: string,
    help: string,
    read: () => number | [LabelValues<Label>, number][],
    labelNames: Label[] = [],
  ): void {
    const gauge: Gauge<Label> = new Gauge({
      ...this.#common(name, help),
      labelNames,
      collect() {
        const series = read();
        gauge.reset();
        if (typeof series === 'number') gauge.set(series);
        else for (const [labels, value] of series) gauge.set(labels, value);
      },
    });
  }

  stopwatch<Label extends string = never>(
    name: string,
    help: string,
    labelNames: Label[] = [],
  ): Stopwatch<Label> {
    const { clock, random, sampleRate } = this.#options;
    const histogram = new Histogram({ ...this.#common(name, help), labelNames, buckets: LATENCY_BUCKETS });
    return (labels = {}) => {
      if (sampleRate < 1 && random.fraction() >= sampleRate) return untimed;
      const started = clock.now();
      return () => {
        histogram.observe(labels, (clock.now() - started) / 1000);
      };
    };
  }

  /** A stopwatch for rare operations. It times every one, whatever the sample rate, and also gives their sum. */
  timeTotal(name: string, help: string): Stopwatch & { readonly seconds: () => number } {
    const { clock } = this.#options;
    const histogram = new Histogram({ ...this.#common(name, help), buckets: LATENCY_BUCKETS });
    let total = 0;
    const start: Stopwatch = () => {
      const started = clock.now();
      return () => {
        const seconds = (clock.now() - started) / 1000;
        total += seconds;
        histogram.observe(seconds);
      };
    };
    return Object.assign(start, { seconds: () => total });
  }

  #common(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `${this.#options.prefix}_${name}`, help, registers: [this.#options.registry] };
  }
}
