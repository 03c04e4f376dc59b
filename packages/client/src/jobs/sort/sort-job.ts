import type { Job, Runner } from '../runner/job.ts';
import { TaskProcess } from '../task-process.ts';
import type { SortPlan } from './plan.ts';
import { type Attachment, newSizes, type ReduceTask, type Sizes, SortRunner } from './sort-runner.ts';
import type { SortTasks } from './task-main.ts';

const TASK_MAIN = new URL('./task-main.js', import.meta.url);

/** The maps measure the partitions, so that each reduce knows its place in the output. */
export function sortJob(
  { splits, bounds, processes }: SortPlan,
  options: Pick<Attachment, 'scratch' | 'sortBytes' | 'output'>,
): Job<Sizes, ReduceTask> {
  const total = newSizes(bounds.length + 1);
  return {
    name: 'shoal-sort',
    stages: ['shuffling', 'sorting'],
    splits,
    partitions: bounds.length + 1,
    runners: processes,
    startRunner(access, signal) {
      const attachment = { ...access, ...options, bounds };
      return processes === 1 ? SortRunner.attach(attachment, signal) : startProcess(attachment, signal);
    },
    mapped(sizes) {
      for (const what of ['bytes', 'lines'] as const)
        for (const [partition, count] of sizes[what].entries()) total[what][partition]! += count;
    },
    reduces() {
      let end = 0;
      return Array.from(total.bytes, (bytes, partition) => {
        end += bytes;
        return { partition, lines: total.lines[partition]!, from: end - bytes, to: end };
      }).filter(({ from, to }) => to > from);
    },
  };
}

async function startProcess(attachment: Attachment, signal: AbortSignal): Promise<Runner<Sizes, ReduceTask>> {
  const child = new TaskProcess<SortTasks>(TASK_MAIN, signal);
  await child.endIfFails(child.run('attach', attachment));
  return {
    map: (task) => child.run('map', task),
    reduce: (task) => child.run('reduce', task),
    [Symbol.asyncDispose]: () => child[Symbol.asyncDispose](),
  };
}
