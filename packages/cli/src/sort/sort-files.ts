import { availableParallelism } from 'node:os';
import { scratchDirectory } from '../jobs/temporary-path.ts';
import { startLocalCluster } from '../local/index.ts';
import { runPlan } from './coordinator.ts';
import { checkInputs, spoolInputs } from './inputs.ts';
import { prepareOutput } from './output.ts';
import { planSort } from './plan.ts';

const DEFAULT_MAX_TASKS = 8;

export interface SortOptions {
  readonly inputs: readonly string[];
  readonly output: string;
  /** Without it, the sort starts a cluster of its own. */
  readonly master?: string | undefined;
  readonly tasks?: number | undefined;
  /** Client keys, each with its `rss.` prefix. */
  readonly config: Record<string, string>;
  readonly signal: AbortSignal;
}

/** Writes what `LC_ALL=C sort` writes. The output is untouched unless this resolves. */
export async function sortFiles(options: SortOptions): Promise<void> {
  const { signal } = options;
  const inputs = await checkInputs(options.inputs);
  using scratch = await scratchDirectory('sort');
  using output = await prepareOutput(options.output, scratch.path);
  const files = await spoolInputs(inputs, scratch.path, signal);
  const tasks = options.tasks ?? Math.min(availableParallelism(), DEFAULT_MAX_TASKS);
  const plan = await planSort(files, tasks, signal);
  {
    await using cluster = await clusterFor(options);
    await runPlan(plan, {
      master: cluster.master,
      config: cluster.config,
      scratch: scratch.path,
      output: { name: options.output, stagingPath: output.stagingPath },
      signal,
    });
  }
  await output.publish(signal);
}

interface Cluster extends AsyncDisposable {
  readonly master: string;
  readonly config: Record<string, string>;
}

async function clusterFor({ master, config }: SortOptions): Promise<Cluster> {
  if (master !== undefined) return { master, config, [Symbol.asyncDispose]: () => Promise.resolve() };
  // A second copy on the same machine would only double the disk space.
  const cluster = await startLocalCluster({ workers: 1 });
  return {
    master: cluster.address,
    config: { ...config, 'rss.push.data.replicate': 'false', 'rss.push.data.minCopies': '1' },
    [Symbol.asyncDispose]: () => cluster.stop(),
  };
}
