import { setMaxListeners } from 'node:events';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { abortable, checkAborted, ignore, sleep } from '#common/runtime/waiting';
import { JobError } from '../job-error.ts';
import { ProcessEndedError } from '../task-process.ts';

const BACKOFF_MS = 100;

export interface PoolOptions<Runner> {
  readonly size: number;
  readonly retries: number;
  readonly start: (signal: AbortSignal) => Promise<Runner>;
  readonly signal: AbortSignal;
}

/** Shares out tasks among runners. It tries a failed task again, and replaces a runner whose process has died. */
export class TaskPool<Runner extends AsyncDisposable> implements AsyncDisposable {
  readonly #options: PoolOptions<Runner>;
  /** A runner starts with the first task of its place. */
  readonly #runners: (Promise<Runner> | undefined)[];
  readonly #closing = new AbortController();
  readonly #signal: AbortSignal;

  constructor(options: PoolOptions<Runner>) {
    this.#options = options;
    this.#runners = Array.from({ length: options.size }, () => undefined);
    this.#signal = AbortSignal.any([options.signal, this.#closing.signal]);
    setMaxListeners(0, this.#signal);
  }

  /**
   * Gives each item to the next free runner. After a loss of data no more are started, and the error is thrown once
   * every runner is idle, so the pool can be used again. Any other error is final, and is thrown at once.
   */
  async forEach<Item>(
    items: Iterable<Item>,
    run: (runner: Runner, item: Item) => Promise<void>,
  ): Promise<void> {
    const queue = [...items].reverse();
    const losses: unknown[] = [];
    const work = async (_: unknown, place: number): Promise<void> => {
      while (queue.length > 0 && losses.length === 0) {
        const item = queue.pop() as Item;
        await this.#runTask(place, (runner) => run(runner, item)).catch((error: unknown) => {
          if (!hasCode(error, 'DATA_LOST')) throw error;
          losses.push(error);
        });
      }
    };
    await abortable(Promise.all(this.#runners.map(work)), this.#signal);
    if (losses.length > 0) throw losses[0];
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort(new ShoalError('CLOSED', 'the job has ended'));
    await Promise.all(
      this.#runners.map(async (runner) => (await runner?.catch(ignore))?.[Symbol.asyncDispose]()),
    );
  }

  async #runTask(place: number, task: (runner: Runner) => Promise<void>): Promise<void> {
    const { start, retries } = this.#options;
    let lastFailure: string | undefined;
    for (let attempt = 1; ; attempt++) {
      checkAborted(this.#signal);
      let runner: Runner | undefined;
      try {
        runner = await (this.#runners[place] ??= start(this.#signal));
        await task(runner);
        break;
      } catch (error) {
        if (!runner || error instanceof ProcessEndedError) this.#runners[place] = undefined;
        if (attempt > retries || !mayPass(error)) throw error;
        lastFailure = messageOf(error);
      }
      await sleep(systemClock, attempt * BACKOFF_MS, this.#signal);
    }
    if (lastFailure) process.emitWarning(`a task was run again, after this: ${lastFailure}`, 'ShoalWarning');
  }
}

/** Nothing tells a bug in a caller's function from a service that it could not reach. */
function mayPass(error: unknown): boolean {
  return (
    error instanceof JobError ||
    error instanceof ProcessEndedError ||
    (error instanceof ShoalError && error.retryable)
  );
}
