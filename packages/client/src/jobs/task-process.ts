import { fork, type ChildProcess, type ForkOptions } from 'node:child_process';
import { ShoalError } from '#common/errors';
import { connectRpc, type Rpc } from '#common/runtime/rpc';

/** The functions that a task process offers, by name. */
export type Tasks = Record<string, (input: never) => Promise<unknown>>;

export class ProcessEndedError extends ShoalError {
  /** It did not end by itself. */
  readonly wasKilled: boolean;

  constructor(cause: string, wasKilled: boolean) {
    super('INTERNAL', `a task process ended early: ${cause}`);
    this.wasKilled = wasKilled;
  }
}

export interface Launch extends Pick<ForkOptions, 'execArgv' | 'env' | 'cwd'> {
  readonly args?: readonly string[];
}

/** A child process that runs the tasks of a module which calls `serveTasks`, one at a time. */
export class TaskProcess<Offered extends Tasks> implements AsyncDisposable {
  readonly #child: ChildProcess;
  readonly #ended: Promise<void>;
  #endedError: ShoalError | undefined;
  readonly #tasks: Rpc<Tasks>;

  constructor(module: URL | string, signal?: AbortSignal, { args = [], ...launch }: Launch = {}) {
    this.#child = fork(module, args, {
      execArgv: [],
      ...launch,
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      signal,
      killSignal: 'SIGKILL',
    });
    this.#tasks = connectRpc<Tasks>(
      {},
      {
        post: (message: object) => this.#child.send(message),
        on: (listener) => this.#child.on('message', listener),
      },
    );
    this.#ended = new Promise((resolve) => {
      let cause: string | undefined;
      // An error after the start is a send to a process that is ending, and the end says more.
      this.#child.on('error', (error) => (cause = this.pid === undefined ? error.message : undefined));
      this.#child.on('close', (code, killedBy) => {
        cause ??= killedBy ? `it was killed by ${killedBy}` : `it exited with status ${code}`;
        this.#endedError = new ProcessEndedError(cause, killedBy !== null);
        this.#tasks.$close(this.#endedError);
        resolve();
      });
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  async run<Name extends keyof Offered & string>(
    name: Name,
    input: Parameters<Offered[Name]>[0],
  ): Promise<Awaited<ReturnType<Offered[Name]>>> {
    if (this.#endedError) throw this.#endedError;
    return await this.#tasks.$call(name, input);
  }

  /** A process that fails to get ready is of no use, and nobody else would end it. */
  async endIfFails<T>(preparation: Promise<T>): Promise<T> {
    try {
      return await preparation;
    } catch (error) {
      await this[Symbol.asyncDispose]();
      throw error;
    }
  }

  /** Resolves once the process is gone, so the caller may remove the files that it used. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#ended;
  }
}

/** Answers the parent's `TaskProcess` for as long as the parent lives. */
export function serveTasks(tasks: Tasks): void {
  // Ctrl-C reaches the whole process group. The parent ends its tasks itself, as part of cleaning up.
  process.on('SIGINT', () => undefined);
  process.on('disconnect', () => process.exit(1));
  connectRpc(tasks, {
    post: (message) => process.send?.(message),
    on: (listener) => process.on('message', listener),
  });
}
