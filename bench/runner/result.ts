import { MIB } from '#common/protocol/limits';

export interface Spread {
  readonly median: number;
  readonly min: number;
  readonly max: number;
}

/** One round of one measure. */
export interface Sample {
  readonly value: number;
  /** The baseline is in the same unit, and from the same round. */
  readonly baseline?: number | undefined;
  readonly cpuSecondsPerGib?: number;
  readonly workerPeakBytes?: number;
  readonly clientPeakBytes?: number;
}

export interface Heading {
  /** It stays the same from release to release, so that reports can be compared. */
  readonly id: string;
  readonly title: string;
  readonly unit: string;
  readonly better: 'higher' | 'lower';
  /** What the baseline is, if there is one. A target is then for the ratio to it. */
  readonly against?: string;
  readonly target?: number | undefined;
}

export interface Result extends Heading {
  readonly value: Spread | null;
  readonly baseline: Spread | null;
  readonly ratio: Spread | null;
  /** This is null with no target, or with nothing to hold against it. */
  readonly met: boolean | null;
  /** The CPU time is that of all Shoal's processes together. */
  readonly cpuSecondsPerGib: number | null;
  readonly workerPeakMib: number | null;
  readonly clientPeakMib: number | null;
  readonly samples: readonly Sample[];
}

export interface Cell {
  readonly locality: string;
  readonly tupleBytes: number;
  readonly arrays: 'reused' | 'fresh';
  readonly tuplesPerSecond: number;
  readonly medianLatencyMs: number;
  readonly worstLatencyMs: number;
}

export interface Report {
  readonly version: string;
  readonly machine: { cpu: string; cores: number; platform: string; node: string };
  /** Two reports can be compared if all of this but the rounds is equal. */
  readonly workload: { readonly rounds: number } & Readonly<Record<string, unknown>>;
  readonly results: readonly Result[];
  readonly matrix: readonly Cell[];
}

export function spreadOf(values: readonly (number | undefined)[]): Spread | null {
  const sorted = values.filter((value): value is number => Number.isFinite(value)).sort((a, b) => a - b);
  if (sorted.length === 0) return null;
  const median = (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
  return { median, min: sorted[0]!, max: sorted.at(-1)! };
}

/** What a result is judged and compared by. */
export function scoreOf({
  against,
  ratio,
  value,
}: Pick<Result, 'against' | 'ratio' | 'value'>): Spread | null {
  return against ? ratio : value;
}

/** Ratios are taken within each round, because a machine's speed drifts more than that between rounds. */
export function summarize(heading: Heading, samples: readonly Sample[]): Result {
  const of = (read: (sample: Sample) => number | undefined): Spread | null => spreadOf(samples.map(read));
  const peakMib = (field: 'workerPeakBytes' | 'clientPeakBytes'): number | null =>
    of((sample) => (sample[field] ?? NaN) / MIB)?.max ?? null;
  const spreads = {
    value: of(({ value }) => value),
    baseline: of(({ baseline }) => baseline),
    ratio: of(({ value, baseline = NaN }) => value / baseline),
  };
  const { target, better } = heading;
  const score = scoreOf({ ...heading, ...spreads })?.median;
  return {
    ...heading,
    ...spreads,
    met:
      score === undefined || target === undefined
        ? null
        : better === 'higher'
          ? score >= target
          : score <= target,
    cpuSecondsPerGib: of(({ cpuSecondsPerGib }) => cpuSecondsPerGib)?.median ?? null,
    workerPeakMib: peakMib('workerPeakBytes'),
    clientPeakMib: peakMib('clientPeakBytes'),
    samples,
  };
}
