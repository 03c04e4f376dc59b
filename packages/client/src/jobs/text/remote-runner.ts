// Both ends of a task process of `runJob`, and the checks that running the script again has changed nothing.
import { ShoalError } from '#common/errors';
import type { JobOptions } from '../api.ts';
import { stampsOf } from '../files/inputs.ts';
import type { LineFile } from '../files/line-reader.ts';
import type { MapTask, Runner } from '../runner/job.ts';
import { type Captured, capturedBy, differences } from '../script/captured.ts';
import { ScriptProcess } from '../script/script-process.ts';
import type { Route } from '../script/steps.ts';
import { type Attachment, TextRunner } from './text-runner.ts';

type TextTasks = {
  /** Gives what the functions have captured in this process. */
  attach(attachment: Attachment): Promise<Captured>;
  /** Each task gives the variables that the process's tasks have changed. */
  map(task: MapTask): Promise<string[]>;
  reduce(partition: number): Promise<string[]>;
};

export function functionsOf<K, V>({ map, combine, reduce }: JobOptions<K, V>): unknown[] {
  return [map, combine, reduce];
}

export function serveJob<K, V>(job: JobOptions<K, V>): TextTasks {
  const captured = capturedBy(functionsOf(job));
  const changed = (): string[] => differences(captured, capturedBy(functionsOf(job)));
  // `attach` is the first task of every process.
  let runner: TextRunner<K, V>;
  return {
    async attach(attachment) {
      runner = await TextRunner.attach(job, attachment);
      return captured;
    },
    map: (task) => runner.map(task).then(changed),
    reduce: (partition) => runner.reduce(partition).then(changed),
  };
}

export interface MainProcess {
  readonly route: () => Route;
  readonly captured: Captured;
  readonly files: readonly LineFile[];
  readonly stamps: readonly string[];
  /** These variables have had their warning. */
  readonly warned: Set<string>;
}

export async function startRemoteRunner(
  main: MainProcess,
  attachment: Attachment,
  signal: AbortSignal,
): Promise<Runner<void, number>> {
  const script = new ScriptProcess<TextTasks>(signal);
  await script.start(main.route(), async () => {
    await checkSameInputs(main);
    checkSameVariables(main, await script.call('attach', attachment));
  });
  const warn = (changed: string[]): void => {
    for (const name of changed.filter((one) => !main.warned.has(one))) {
      main.warned.add(name);
      process.emitWarning(
        `the job changes the variable ${name}, but each task process has its own, and the main process sees no change`,
        'ShoalWarning',
      );
    }
  };
  return {
    map: (task) => script.call('map', task).then(warn),
    reduce: (partition) => script.call('reduce', partition).then(warn),
    [Symbol.asyncDispose]: () => script[Symbol.asyncDispose](),
  };
}

async function checkSameInputs({ files, stamps }: MainProcess): Promise<void> {
  const now = await stampsOf(files);
  const changed = files.find((_, index) => now[index] !== stamps[index]);
  if (!changed) return;
  throw new ShoalError(
    'CONFLICT',
    `${changed.name} has changed since the job began: if the script writes it, do that in runOnce(), ` +
      'since each task process runs the script again',
  );
}

function checkSameVariables(main: MainProcess, captured: Captured): void {
  const [name] = differences(main.captured, captured);
  if (name === undefined) return;
  throw new ShoalError(
    'INVALID_ARGUMENT',
    `the job uses the variable ${name}, which got another value when a task process ran the script again: ` +
      `compute it as ${name} = await runOnce(() => ...)`,
  );
}
