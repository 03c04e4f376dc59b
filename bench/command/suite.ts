import type { Access } from '../rig/tasks.ts';
import type { Run } from '../runner/run.ts';
import type { Baseline } from './baseline.ts';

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
  'growth',
  'epochs',
  'maps',
  'matrix',
] as const;
export type Part = (typeof PARTS)[number];

export interface BenchOptions {
  readonly sizeBytes: number;
  readonly quick: boolean;
  /** The user's own cluster. */
  readonly given: Access | undefined;
}

export interface Bench extends Run, BenchOptions {
  /** It is undefined with no compiler, and for a given cluster. */
  readonly baseline: Baseline | undefined;
}
