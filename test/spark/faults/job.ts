import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import type { SparkDriver, Task } from '../support/spark-driver.ts';
import type { Gate } from './gate.ts';

export const MAPS = 8;
export const RECORDS = 2000;
export const PARTITIONS = 12;

/** See `Plan.java`. */
interface Plan {
  readonly shape?: 'PLAIN' | 'BARRIER' | 'UNION' | 'INDETERMINATE' | 'MIXED' | 'RANDOM_SQL';
  readonly maps?: number;
  readonly gates?: readonly Gate[];
}

/** A task attempt whose records the reducers got. */
interface Writer {
  readonly map: number;
  readonly stageAttempt: number;
  readonly attempt: number;
}

/** A job that shuffles about 1 MB a map, and whose every record is known beforehand. */
export class Job {
  readonly #spark: SparkDriver;
  readonly #plan: object;

  constructor(spark: SparkDriver, { shape = 'PLAIN', maps = MAPS, gates = [] }: Plan = {}) {
    this.#spark = spark;
    this.#plan = { name: randomUUID(), shape, maps, records: RECORDS, partitions: PARTITIONS, gates };
  }

  /** Runs only the map stage. */
  async write(): Promise<void> {
    await this.#spark.run('faults.Jobs.write', this.#plan);
  }

  /** Runs the job to its end, with `meanwhile` beside it, and fails unless every partition is exact. */
  async check(meanwhile?: () => Promise<void>): Promise<Writer[]> {
    const [{ got, wanted, writers }] = await Promise.all([
      this.#spark.run<{ got: string[]; wanted: string[]; writers: Writer[] }>('faults.Jobs.read', this.#plan),
      meanwhile?.(),
    ]);
    expect(got).toHaveLength(PARTITIONS);
    expect(got).toEqual(wanted);
    return writers;
  }

  /** As when Spark finds that nothing refers to the shuffle. */
  async release(): Promise<void> {
    await this.#spark.run('faults.Jobs.release', this.#plan);
  }
}

export function span(from: number, to: number): number[] {
  return Array.from({ length: to - from }, (_, index) => from + index);
}

/** The partitions of the map tasks that succeeded, in order, once for each success. */
export function mapsRun(tasks: readonly Task[]): number[] {
  return tasks
    .filter(({ type, outcome }) => type === 'ShuffleMapTask' && outcome === 'Success')
    .map(({ partition }) => partition)
    .sort((a, b) => a - b);
}

export function failures(tasks: readonly Task[]): Task[] {
  return tasks.filter(({ outcome }) => outcome !== 'Success');
}

/** Spark noticed nothing: no task failed, and each map ran once. */
export async function expectUndisturbed(spark: SparkDriver): Promise<void> {
  const tasks = await spark.takeTasks();
  expect(failures(tasks)).toEqual([]);
  expect(mapsRun(tasks)).toEqual(span(0, MAPS));
}
