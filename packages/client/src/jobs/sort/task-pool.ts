import { TaskProcess } from '../task-process.ts';
import type { SortTasks } from './task-main.ts';
import { type Attachment, TaskRunner } from './task-runner.ts';

const TASK_MAIN = new URL('./task-main.js', import.meta.url);

type Runner = Pick<TaskRunner, 'map' | 'reduce'> & AsyncDisposable;

/** Shares out a sort's tasks among processes. With only one, that is the caller's own. */
export class TaskPool implements AsyncDisposable {
  readonly #runners: Runner[] = [];

  async attach(job: Attachment, size: number, signal: AbortSignal): Promise<void> {
    if (size === 1) return void this.#runners.push(await TaskRunner.attach(job, signal));
    const start = (): Promise<void> => {
      const process = new TaskProcess<SortTasks>(TASK_MAIN, signal);
      this.#runners.push({
        map: (task) => process.run('map', task),
        reduce: (task) => process.run('reduce', task),
        [Symbol.asyncDispose]: () => process[Symbol.asyncDispose](),
      });
      return process.run('attach', job);
    };
    await Promise.all(Array.from({ length: size }, start));
  }

  /**
   * Gives each item to the next free runner. After a failure no more are started, and the error is thrown
   * once every runner is idle, so the pool can be used again.
   */
  async forEach<Item>(
    items: readonly Item[],
    run: (runner: Runner, item: Item) => Promise<void>,
  ): Promise<void> {
    const queue = items.toReversed();
    const failures: unknown[] = [];
    const work = async (runner: Runner): Promise<void> => {
      while (queue.length > 0 && failures.length === 0)
        await run(runner, queue.pop() as Item).catch((error: unknown) => failures.push(error));
    };
    await Promise.all(this.#runners.map(work));
    if (failures.length > 0) throw failures[0];
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#runners.map(async (runner) => runner[Symbol.asyncDispose]()));
  }
}
