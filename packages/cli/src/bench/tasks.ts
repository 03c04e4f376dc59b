import { openShuffle, type Shuffle, type ShuffleHandle } from '#client/index';
import { serveTasks } from '../jobs/task-process.ts';
import { readAndCheck, writeMap, type Workload } from './workload.ts';

export interface Target {
  readonly handle: ShuffleHandle;
  readonly workload: Workload;
}

/** Runs all the maps at once. Returns the seconds to the last commit. */
async function push({ handle, workload, writerBytes }: Target & { writerBytes: number }): Promise<number> {
  // Attachments with equal settings share connections. A byte's difference gives each writer its own.
  const attach = (map: number): Promise<Shuffle> =>
    openShuffle(handle, { config: { 'rss.push.memory': writerBytes - map } });
  const shuffles = await Promise.all(Array.from({ length: workload.maps }, (_, map) => attach(map)));
  try {
    return await secondsOf(() =>
      Promise.all(shuffles.map((shuffle, map) => writeMap(shuffle, workload, map))),
    );
  } finally {
    await Promise.all(shuffles.map((shuffle) => shuffle.close()));
  }
}

async function fetch({ handle, workload, everyByte }: Target & { everyByte: boolean }): Promise<number> {
  await using shuffle = await openShuffle(handle);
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
