import { isAbsolute } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import { ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { within } from '#common/runtime/waiting';
import { unpackError } from '../job-error.ts';
import { ProcessEndedError, TaskProcess } from '../task-process.ts';
import { SCRIPT, SCRIPT_ARGS, START_DIRECTORY, TASK_VARIABLE } from './launch.ts';
import type { Route, Service, StepTasks } from './steps.ts';

/** A task process has this long to get to its job, beyond the time that the main process has had. */
const START_MS = 60_000;
const EVALUATING = /^(-e|-p|-pe|--eval|--print)(=|$)/;
/** Only one process can have the debugger's port. */
const DEBUGGING = /^--inspect(-brk|-wait)?(=|$)/;

export function checkScript(): void {
  if (isMainThread && isAbsolute(SCRIPT ?? '') && !process.execArgv.some((flag) => EVALUATING.test(flag)))
    return;
  throw new ShoalError(
    'INVALID_ARGUMENT',
    'there is no script for task processes to run: call runJob() from the main thread of a file, or give it processes: 0',
  );
}

/** The script, run again up to one of its steps, whose service it then offers. */
export class ScriptProcess<Offered extends Service> implements AsyncDisposable {
  readonly #child: TaskProcess<StepTasks>;

  constructor(signal: AbortSignal) {
    this.#child = new TaskProcess(SCRIPT!, signal, {
      args: SCRIPT_ARGS,
      execArgv: process.execArgv.filter((flag) => !DEBUGGING.test(flag)),
      env: { ...process.env, [TASK_VARIABLE]: '1' },
      cwd: START_DIRECTORY,
    });
  }

  /** Waits for the script to get to the step, and then for `prepare`. If either fails, the process is ended. */
  start(route: Route, prepare: () => Promise<void>): Promise<void> {
    return this.#child.endIfFails(this.#reach(route).then(prepare));
  }

  async call<Name extends keyof Offered & string>(
    name: Name,
    input: Parameters<Offered[Name]>[0],
  ): Promise<Awaited<ReturnType<Offered[Name]>>> {
    const reply = await this.#child.run('call', { name, input });
    if ('error' in reply) throw unpackError(reply.error);
    return reply.value as Awaited<ReturnType<Offered[Name]>>;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#child[Symbol.asyncDispose]();
  }

  async #reach(route: Route): Promise<void> {
    try {
      await within(systemClock, START_MS + performance.now(), 'that', this.#child.run('reach', route));
    } catch (error) {
      if (!(error instanceof ShoalError) || (error instanceof ProcessEndedError && error.wasKilled))
        throw error;
      throw new ShoalError(
        'INVALID_ARGUMENT',
        `each task process runs ${SCRIPT} again up to its runJob(), and one did not get there (${error.message}): ` +
          'put what must happen only once in runOnce(), or give the job processes: 0',
      );
    }
  }
}
