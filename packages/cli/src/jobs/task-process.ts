import { fork, type ChildProcess } from 'node:child_process';
import { ShoalError, fromFailure, toFailure } from '#common/errors';

/** The functions that a task process offers, by name. */
export type Tasks = Record<string, (input: never) => Promise<unknown>>;

interface Request {
  readonly name: string;
  readonly input: unknown;
}
type Reply = { output: unknown } | { failure: { code: string; message: string } };

/** A child process that runs the tasks of a module which calls `serveTasks`, one at a time. */
export class TaskProcess<Offered extends Tasks> implements AsyncDisposable {
  readonly #child: ChildProcess;
  readonly #ended: Promise<void>;
  #endedError: ShoalError | undefined;
  #settle: ((reply: Reply) => void) | undefined;

  constructor(module: URL, signal: AbortSignal, execArgv: string[] = []) {
    this.#child = fork(module, {
      execArgv,
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      signal,
      killSignal: 'SIGKILL',
    });
    this.#child.on('message', (reply: Reply) => this.#settle?.(reply));
    this.#ended = new Promise((resolve) => {
      let cause: string | undefined;
      this.#child.on('error', (error) => (cause = error.message));
      this.#child.on('close', (code, killedBy) => {
        cause ??= killedBy ? `it was killed by ${killedBy}` : `it exited with status ${code}`;
        this.#endedError = new ShoalError('INTERNAL', `a task process ended early: ${cause}`);
        this.#settle?.({ failure: this.#endedError });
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
    const reply = await new Promise<Reply>((resolve) => {
      this.#settle = resolve;
      this.#child.send({ name, input } satisfies Request);
    });
    if ('failure' in reply) throw fromFailure(reply.failure);
    return reply.output as Awaited<ReturnType<Offered[Name]>>;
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
  process.on('message', ({ name, input }: Request) => {
    const reply = (message: Reply): unknown => process.send?.(message);
    tasks[name]?.(input as never).then(
      (output) => reply({ output }),
      (error: unknown) => reply({ failure: toFailure(error) }),
    );
  });
}
