import { TaskProcess, type Tasks } from './task-process.ts';

/** Task processes that share out a list of work. */
export class TaskPool<Offered extends Tasks> implements AsyncDisposable {
  readonly processes: readonly TaskProcess<Offered>[];

  constructor(module: URL, size: number, signal: AbortSignal) {
    this.processes = Array.from({ length: size }, () => new TaskProcess<Offered>(module, signal));
  }

  /**
   * Gives each item to the next free process. After a failure no more are started, and the error is thrown
   * once every process is idle, so the pool can be used again.
   */
  async forEach<Item>(
    items: readonly Item[],
    run: (process: TaskProcess<Offered>, item: Item) => Promise<void>,
  ): Promise<void> {
    const queue = items.toReversed();
    const failures: unknown[] = [];
    const work = async (process: TaskProcess<Offered>): Promise<void> => {
      while (queue.length > 0 && failures.length === 0) {
        await run(process, queue.pop() as Item).catch((error: unknown) => failures.push(error));
      }
    };
    await Promise.all(this.processes.map(work));
    if (failures.length > 0) throw failures[0];
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.processes.map((process) => process[Symbol.asyncDispose]()));
  }
}
