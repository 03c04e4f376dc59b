// This is a task process of the sort.
import type { MapTask } from '../runner/job.ts';
import { serveTasks } from '../task-process.ts';
import { type Attachment, type ReduceTask, SortRunner } from './sort-runner.ts';

// `attach` is the first task of every process.
let runner: SortRunner;

const tasks = {
  attach: async (job: Attachment) => void (runner = await SortRunner.attach(job)),
  map: (task: MapTask) => runner.map(task),
  reduce: (task: ReduceTask) => runner.reduce(task),
};
export type SortTasks = typeof tasks;
serveTasks(tasks);
