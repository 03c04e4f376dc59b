import type { SparkDriver } from '../support/spark-driver.ts';
import type { Observed } from '../support/traffic.ts';

/** In CI the oldest Spark runs `smoke`, and the newest `smoke` and `ci`. */
export type Tier = 'smoke' | 'ci' | 'full';

/** A job that runs once on built-in shuffle and once on Shoal. */
export interface Comparison<Result> {
  readonly title: string;
  readonly tier: Tier;
  /** Set if it has no records to shuffle. */
  readonly empty?: boolean;
  run(spark: SparkDriver): Promise<Result>;
  check(onShoal: Observed<Result>, builtIn: Result): void;
}

export interface Group<Result> {
  readonly title: string;
  /** Runs before the group's jobs, in each of the two applications. */
  prepare?(spark: SparkDriver, tiers: readonly Tier[]): Promise<void>;
  readonly comparisons: readonly Comparison<Result>[];
}

/** The applications spill a sorter or a map that holds more records than this. */
export const SPILL_RECORDS = 40_000;
