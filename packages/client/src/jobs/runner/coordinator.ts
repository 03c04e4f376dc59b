import { hasCode, messageOf } from '#common/errors';
import { Progress } from '#common/terminal/progress';
import type { Application, Shuffle } from '../../api.ts';
import { connect, openShuffle } from '../../connect.ts';
import { type ClusterChoice, clusterFor, withDefault } from './cluster.ts';
import type { Job, Runner } from './job.ts';
import { TaskPool } from './task-pool.ts';

const DEFAULT_RETRIES = 3;

export interface CoordinatorOptions extends ClusterChoice {
  /** How often a failed task is tried again, and how often lost maps are. */
  readonly retries?: number | undefined;
  readonly signal: AbortSignal;
}

/** Runs a job's maps and then its reduces, and leaves nothing on the cluster. */
export async function coordinate<Mapped, Reduce>(
  job: Job<Mapped, Reduce>,
  { retries = DEFAULT_RETRIES, signal, ...choice }: CoordinatorOptions,
): Promise<void> {
  await using cluster = await clusterFor(choice);
  const { master, config } = cluster;
  // Someone is waiting at a prompt for a mistyped address to fail, or for Ctrl-C to end. Tasks stay patient.
  const impatient = withDefault(config, 'rpc.timeout', '10s');
  await using app = await connect({ master, config: impatient, name: job.name, id: job.resume?.id, signal });
  try {
    const shape = { maps: job.splits.length, partitions: job.partitions, name: job.resume?.fingerprint };
    const { handle } = await app.createShuffle({ ...shape, signal });
    await using shuffle = await openShuffle(handle, { master, config, signal });
    await using pool = new TaskPool({
      size: job.runners,
      start: (ending) => job.startRunner({ handle, master, config }, ending),
      retries,
      signal,
    });
    await runStages(job, pool, shuffle, { retries, signal });
  } finally {
    await deleteApplication(app, signal);
  }
}

/** Pending maps are those that never ran and those that were lost, so a first round and a repair are alike. */
async function runStages<Mapped, Reduce>(
  job: Job<Mapped, Reduce>,
  pool: TaskPool<Runner<Mapped, Reduce>>,
  shuffle: Shuffle,
  { retries, signal }: { retries: number; signal: AbortSignal },
): Promise<void> {
  using progress = new Progress();
  const unheard = new Set(job.splits.keys());
  let reduces: Set<Reduce> | undefined;
  for (let losses = 0; ; losses++) {
    try {
      const { pending } = await shuffle.status({ signal });
      progress.begin(job.stages[0], pending.length);
      await pool.forEach(pending, async (runner, map) => {
        const result = await runner.map({ map, pieces: job.splits[map]! });
        if (unheard.delete(map)) job.mapped?.(result);
        progress.advance(1);
      });
      const left = (reduces ??= new Set(job.reduces()));
      progress.begin(job.stages[1], left.size);
      return await pool.forEach(left, async (runner, task) => {
        await runner.reduce(task);
        left.delete(task);
        progress.advance(1);
      });
    } catch (error) {
      if (!hasCode(error, 'DATA_LOST') || losses === retries) throw error;
    }
  }
}

// A failure here must not hide the job's own outcome, and the master expires the application anyway.
async function deleteApplication(app: Application, interrupted: AbortSignal): Promise<void> {
  try {
    await app.delete({ signal: AbortSignal.timeout(interrupted.aborted ? 2000 : 15_000) });
  } catch (error) {
    if (interrupted.aborted) return;
    process.stderr.write(`shoal: warning: application ${app.id} is left to expire: ${messageOf(error)}\n`);
  }
}
