import type { Progress } from '../jobs/progress.ts';
import type { Baseline } from './baseline.ts';
import type { Cell, Report, Result } from './result.ts';

export const PARTS = [
  'speed',
  'small',
  'compression',
  'threads',
  'scale',
  'blocks',
  'memory',
  'master',
  'sparse',
  'matrix',
] as const;
export type Part = (typeof PARTS)[number];

/** How a task process reaches a cluster. */
export interface Access {
  readonly master: string;
  readonly config: Record<string, string | number | boolean>;
}

export type BenchOptions = Report['workload'] & {
  /** The user's own cluster. */
  readonly given: Access | undefined;
  readonly signal: AbortSignal;
};

export interface Bench extends BenchOptions {
  /** Undefined with no compiler, and for a given cluster. */
  readonly baseline: Baseline | undefined;
  readonly progress: Progress;
}

export type Measure = (bench: Bench) => Promise<(Result | Cell)[]>;

/** Runs a warm-up, in which every byte is compared, and then the rounds that count. */
export async function inRounds<T>(
  { rounds, progress }: Bench,
  round: (isWarmUp: boolean) => Promise<T>,
): Promise<T[]> {
  const kept: T[] = [];
  for (let index = 0; index <= rounds; index++) {
    const outcome = await round(index === 0);
    if (index > 0) kept.push(outcome);
    progress.advance(1 / (rounds + 1));
  }
  return kept;
}
