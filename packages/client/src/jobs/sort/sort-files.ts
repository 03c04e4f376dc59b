import { availableParallelism } from 'node:os';
import { sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { scratchDirectory } from '#common/runtime/temporary-path';
import { checkInputs, spoolInputs } from '../files/inputs.ts';
import { prepareOutput } from '../files/output.ts';
import type { StartCluster } from '../runner/cluster.ts';
import { coordinate } from '../runner/coordinator.ts';
import { planSort } from './plan.ts';
import { sortJob } from './sort-job.ts';

const DEFAULT_MAX_TASKS = 8;
/** A process costs about a second of CPU to start and warm up, which less work than this would not repay. */
const INPUT_BYTES_PER_TASK = 256 * MIB;
const DEFAULT_TASK_BYTES = 96 * MIB;
const LEAST_TASK_BYTES = 8 * MIB;

export interface SortOptions {
  readonly inputs: readonly string[];
  readonly output: string;
  /** Without a master, the sort starts a cluster of its own. */
  readonly master?: string | undefined;
  readonly tasks?: number | undefined;
  /** This memory is for the buffers of all tasks, and of the sort's own worker. */
  readonly memoryBytes?: number | undefined;
  /** Client keys, each with its `rss.` prefix. */
  readonly config: Record<string, string>;
  readonly signal: AbortSignal;
  readonly startCluster: StartCluster;
}

/** Writes what `LC_ALL=C sort` writes. The output is untouched unless this resolves. */
export async function sortFiles(options: SortOptions): Promise<void> {
  const { master, config, startCluster, signal } = options;
  // A mistake in the options is reported before any input is read.
  shareMemory(options, 0);
  const inputs = await checkInputs(options.inputs);
  using scratch = await scratchDirectory('sort');
  using output = await prepareOutput(options.output, { job: 'sort', scratch: scratch.path, overwrite: true });
  const files = await spoolInputs(inputs, scratch.path, signal);
  const { processes, shareBytes } = shareMemory(
    options,
    sum(files, ({ sizeBytes }) => sizeBytes),
  );
  const plan = await planSort(files, { processes, sortBytes: shareBytes }, signal);
  const job = sortJob(plan, {
    sortBytes: shareBytes,
    scratch: scratch.path,
    output: { name: options.output, stagingPath: output.stagingPath },
  });
  await coordinate(job, {
    master,
    config: { 'rss.push.memory': shareBytes, ...config },
    ownCluster: {
      start: startCluster,
      mode: plan.processes === 1 ? 'inline' : 'processes',
      poolBytes: shareBytes,
    },
    signal,
  });
  await output.publish(signal);
}

/** A task uses its share first to push and then to sort. The worker's pool counts as one more share. */
function shareMemory(
  { tasks, memoryBytes, master }: SortOptions,
  inputBytes: number,
): { processes: number; shareBytes: number } {
  const pools = master === undefined ? 1 : 0;
  const affordable = Math.floor((memoryBytes ?? Infinity) / LEAST_TASK_BYTES) - pools;
  const processes =
    tasks ??
    Math.max(
      1,
      Math.min(
        availableParallelism(),
        DEFAULT_MAX_TASKS,
        affordable,
        Math.floor(inputBytes / INPUT_BYTES_PER_TASK),
      ),
    );
  if (processes > affordable) {
    const least = `${((processes + pools) * LEAST_TASK_BYTES) / MIB}m`;
    throw new ShoalError('INVALID_ARGUMENT', `--memory must be at least ${least} with --tasks ${processes}`);
  }
  const shareBytes =
    memoryBytes === undefined
      ? DEFAULT_TASK_BYTES
      : Math.min(Math.floor(memoryBytes / (processes + pools)), 1024 * MIB);
  return { processes, shareBytes };
}
