// A script's steps are its calls of `runOnce` and `runJob`. The main process runs them and notes how they ended. A task
// process runs the script again, is given those outcomes in their place, and stops at the job that it is to serve.
import { createHash } from 'node:crypto';
import { deserialize, serialize } from 'node:v8';
import { refuse } from '#common/arguments';
import { messageOf, ShoalError } from '#common/errors';
import { deferred } from '#common/runtime/waiting';
import { type PackedError, packError, unpackError } from '../job-error.ts';
import { serveTasks } from '../task-process.ts';
import { IS_TASK_PROCESS } from './launch.ts';

export type Outcome = { readonly value: Uint8Array } | { readonly error: PackedError };

/** What a task process needs in order to get to its job. */
export interface Route {
  readonly outcomes: ReadonlyMap<string, Outcome>;
  readonly step: string;
}

/** The functions that a step offers in its task processes. */
export type Service = Record<string, (input: never) => Promise<unknown>>;

export type StepTasks = {
  reach(route: Route): Promise<void>;
  call(call: { name: string; input: unknown }): Promise<{ value: unknown } | { error: PackedError }>;
};

const outcomes = new Map<string, Outcome>();
const occurrences = new Map<string, number>();
const route = deferred<Route>();
const reached = deferred<Service>();
let isServing = false;

if (IS_TASK_PROCESS) {
  serveTasks({
    async reach(given) {
      route.resolve(given);
      await reached.promise;
      // What the script printed on its way here was a repeat. From now on it is new, but it is not the job's output.
      process.stdout.write = process.stderr.write.bind(process.stderr);
    },
    async call({ name, input }) {
      const service = await reached.promise;
      isServing = true;
      return service[name]!(input as never).then(
        (value) => ({ value }),
        (error: unknown) => ({ error: packError(error) }),
      );
    },
  } satisfies StepTasks);
}

export interface Step<T> {
  /** The text of these functions tells this step from others, in whatever order concurrent steps begin. */
  readonly functions: readonly unknown[];
  run(routeHere: () => Route): T | Promise<T>;
  serve?(): Service;
}

export async function runStep<T>(step: Step<T>): Promise<T> {
  const text = createHash('sha256').update(step.functions.map(String).join('\n')).digest('base64');
  occurrences.set(text, (occurrences.get(text) ?? 0) + 1);
  const id = `${text} ${occurrences.get(text)}`;
  if (IS_TASK_PROCESS) return replay(id, step);
  try {
    const value = copyable(await step.run(() => ({ outcomes, step: id })));
    outcomes.set(id, { value });
    // The main process gets a copy too, so that all have the same.
    return copyOf(value) as T;
  } catch (error) {
    outcomes.set(id, { error: packError(error) });
    throw error;
  }
}

export function runOnce<T>(action: () => T | Promise<T>): Promise<T> {
  if (typeof action !== 'function') refuse('the argument of runOnce()', 'a function', action);
  return runStep({ functions: [action], run: () => action() });
}

async function replay<T>(id: string, step: Step<T>): Promise<T> {
  if (isServing)
    throw new ShoalError('INVALID_ARGUMENT', "runJob() and runOnce() cannot be called by a job's functions");
  const { outcomes, step: wanted } = await route.promise;
  const outcome = outcomes.get(id);
  if (outcome && 'error' in outcome) throw unpackError(outcome.error);
  if (outcome) return copyOf(outcome.value) as T;
  if (id === wanted) reached.resolve(step.serve!());
  // What follows a step that has not ended belongs to the main process, which also ends this one.
  return deferred<T>().promise;
}

function copyable(value: unknown): Uint8Array {
  try {
    return serialize(value);
  } catch (error) {
    const fault = 'the result of runOnce() must be data that can be sent to other processes';
    throw new ShoalError('INVALID_ARGUMENT', `${fault}: ${messageOf(error)}`);
  }
}

/** A buffer in the result would be a view of the bytes that are given, and the script may change it. */
function copyOf(value: Uint8Array): unknown {
  return deserialize(Buffer.from(value));
}
