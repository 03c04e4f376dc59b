// This is a task process of the sort.
import { serveTasks } from '../task-process.ts';
import { type Attachment, type MapTask, type ReduceTask, TaskRunner } from './task-runner.ts';

// `attach` is the first task of every process.
let runner: TaskRunner;

const tasks = {
  attach: async (job: Attachment) => void (runner = await TaskRunner.attach(job)),
  map: (task: MapTask) => runner.map(task),
  reduce: (task: ReduceTask) => runner.reduce(task),
};
export type SortTasks = typeof tasks;
serveTasks(tasks);
