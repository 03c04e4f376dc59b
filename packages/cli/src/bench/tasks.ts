import { openShuffle, type ShuffleHandle } from '#client/index';
import { serveTasks } from '../jobs/task-process.ts';
import { readAndCheck, writeMap, type Workload } from './workload.ts';

export interface Target {
  readonly handle: ShuffleHandle;
  readonly workload: Workload;
  readonly config: Record<string, string | number>;
}

/** Runs all the maps at once, each on an attachment of its own. Returns the seconds to the last commit. */
async function push({ handle, workload, config }: Target): Promise<number> {
  const shuffles = await Promise.all(
    Array.from({ length: workload.maps }, () => openShuffle(handle, { config })),
  );
  try {
    return await secondsOf(() =>
      Promise.all(shuffles.map((shuffle, map) => writeMap(shuffle, workload, map))),
    );
  } finally {
    await Promise.all(shuffles.map((shuffle) => shuffle.close()));
  }
}

async function fetch({
  handle,
  workload,
  config,
  everyByte,
}: Target & { everyByte: boolean }): Promise<number> {
  await using shuffle = await openShuffle(handle, { config });
  return await secondsOf(() => readAndCheck(shuffle, workload, everyByte));
}

async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

const tasks = { push, fetch };
export type BenchTasks = typeof tasks;
serveTasks(tasks);
