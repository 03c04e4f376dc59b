import { createHash } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { basename } from 'node:path';
import { sum } from '#common/collections';
import { KIB, MIB } from '#common/protocol/limits';
import { explainingFailure } from '#common/runtime/file-error';
import { scratchDirectory } from '#common/runtime/temporary-path';
import { checkAborted } from '#common/runtime/waiting';
import { runInterruptible } from '#common/terminal/interrupt';
import type { JobOptions } from '../api.ts';
import { checkInputs, spoolInputs, stampsOf } from '../files/inputs.ts';
import type { LineFile } from '../files/line-reader.ts';
import { prepareOutput } from '../files/output.ts';
import { cutSplits, taskCount } from '../files/splits.ts';
import { startClusterProcess } from '../runner/cluster-process.ts';
import { coordinate } from '../runner/coordinator.ts';
import type { Job } from '../runner/job.ts';
import { capturedBy } from '../script/captured.ts';
import { SCRIPT } from '../script/launch.ts';
import { checkScript } from '../script/script-process.ts';
import { type Route, runStep } from '../script/steps.ts';
import { checkJobOptions } from './options.ts';
import { functionsOf, serveJob, startRemoteRunner } from './remote-runner.ts';
import { mergeResults } from './results.ts';
import { TextRunner } from './text-runner.ts';

/** Less input than this would not repay the start of a process. */
const INPUT_BYTES_PER_PROCESS = 256 * KIB;
const INPUT_BYTES_PER_TASK = 16 * MIB;
/** The merge of the results has a file open for each. */
const MAX_PARTITIONS = 256;
const POOL_BYTES = 96 * MIB;

export function runJob<K, V>(options: JobOptions<K, V>): Promise<void> {
  const names = checkJobOptions(options);
  return runStep({
    functions: functionsOf(options),
    run: (route) =>
      runInterruptible((interrupted) => {
        const signal = options.signal ? AbortSignal.any([interrupted, options.signal]) : interrupted;
        return runInMain(options, names, route, signal);
      }),
    serve: () => serveJob(options),
  });
}

async function runInMain<K, V>(
  options: JobOptions<K, V>,
  names: readonly string[],
  route: () => Route,
  signal: AbortSignal,
): Promise<void> {
  const { output: outputName = '-', overwrite = false, processes, master, token, id, retries } = options;
  checkAborted(signal);
  if (processes !== 0) checkScript();
  const captured = capturedBy(functionsOf(options));
  const inputs = await checkInputs(names);
  using scratch = await scratchDirectory('job');
  using output = await prepareOutput(outputName, { job: 'job', scratch: scratch.path, overwrite });
  const files = await spoolInputs(inputs, scratch.path, signal);
  const stamps = await stampsOf(files);
  const plan = planJob(files, processes);
  const main = { route, captured, files, stamps, warned: new Set<string>() };
  // Maps of other input, or of other code, are no use to a job that resumes.
  const basis = [plan, stamps, options.header, functionsOf(options).map(String), [...captured]];
  const fingerprint = createHash('sha256').update(JSON.stringify(basis)).digest('hex');
  const job: Job<void, number> = {
    ...plan,
    name: options.name ?? basename(SCRIPT ?? 'job'),
    resume: id === undefined ? undefined : { id, fingerprint },
    stages: ['mapping', 'reducing'],
    startRunner(access, ending) {
      const attachment = { ...access, scratch: scratch.path };
      return processes === 0
        ? TextRunner.attach(options, attachment, ending)
        : startRemoteRunner(main, attachment, ending);
    },
    reduces: () => Array.from({ length: plan.partitions }, (_, partition) => partition),
  };
  await coordinate(job, {
    master,
    config: { ...options.config, ...(token === undefined ? {} : { 'rss.auth.token': token }) },
    ownCluster: { start: startClusterProcess, mode: 'processes', poolBytes: POOL_BYTES },
    retries,
    signal,
  });
  await explainingFailure(`write ${outputName}`, () =>
    mergeResults(scratch.path, plan.partitions, output.stagingPath, signal),
  );
  await output.publish(signal);
}

function planJob(
  files: readonly LineFile[],
  processes: number | undefined,
): Pick<Job<void, number>, 'splits' | 'partitions' | 'runners'> {
  const inputBytes = sum(files, ({ sizeBytes }) => sizeBytes);
  const worthwhile = Math.min(availableParallelism(), Math.ceil(inputBytes / INPUT_BYTES_PER_PROCESS));
  const runners = Math.max(1, processes ?? worthwhile);
  const tasks = taskCount(inputBytes, INPUT_BYTES_PER_TASK, runners);
  return {
    splits: cutSplits(files, Math.ceil(inputBytes / tasks)),
    partitions: Math.min(tasks, MAX_PARTITIONS),
    runners,
  };
}
