import { expect } from 'vitest';
import { type Rig, workersMetric } from './fixture.ts';
import type { Task } from './spark-driver.ts';

type Figure = { [Name in keyof Task]: Task[Name] extends number ? Name : never }[keyof Task];

export interface Observed<Result> {
  readonly result: Result;
  readonly tasks: Task[];
  /** By the workers' own counters. Pushes count every copy. */
  readonly pushedBytes: number;
  readonly fetchedBytes: number;
}

export function total(tasks: readonly Task[], figure: Figure): number {
  return tasks.reduce((sum, task) => sum + task[figure], 0);
}

export function mapTasks(tasks: readonly Task[]): Task[] {
  return tasks.filter(({ type }) => type === 'ShuffleMapTask');
}

export function resultTasks(tasks: readonly Task[]): Task[] {
  return tasks.filter(({ type }) => type === 'ResultTask');
}

/** Runs a job, and checks that no task failed and that the workers handled all that Spark says it shuffled. */
export async function observe<Result>(
  { spark, cluster }: Rig,
  job: () => Promise<Result>,
): Promise<Observed<Result>> {
  const pushed = (): Promise<number> => workersMetric(cluster, 'shoal_worker_pushed_bytes_total');
  const fetched = (): Promise<number> => workersMetric(cluster, 'shoal_worker_fetched_bytes_total');
  await spark.takeTasks();
  const [pushedBefore, fetchedBefore] = [await pushed(), await fetched()];
  const result = await job();
  const tasks = await spark.takeTasks();
  const [pushedBytes, fetchedBytes] = [(await pushed()) - pushedBefore, (await fetched()) - fetchedBefore];
  // Adaptive execution kills the tasks of a stage that it no longer needs.
  expect(tasks.filter(({ outcome }) => outcome !== 'Success' && outcome !== 'TaskKilled')).toEqual([]);
  expect(pushedBytes).toBeGreaterThanOrEqual(total(tasks, 'bytesWritten'));
  expect(fetchedBytes).toBeGreaterThanOrEqual(total(tasks, 'bytesRead'));
  return { result, tasks, pushedBytes, fetchedBytes };
}

/** As `observe`, for a job that has something to shuffle. */
export async function throughShoal<Result>(rig: Rig, job: () => Promise<Result>): Promise<Observed<Result>> {
  const observed = await observe(rig, job);
  expect(total(observed.tasks, 'bytesWritten')).toBeGreaterThan(0);
  expect(total(observed.tasks, 'bytesRead')).toBeGreaterThan(0);
  return observed;
}
