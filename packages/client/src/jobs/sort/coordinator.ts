import { connect, openShuffle, type Application } from '../../index.ts';
import { hasCode, messageOf } from '#common/errors';
import { Progress } from '#common/terminal/progress';
import type { SortPlan } from './plan.ts';
import { TaskPool } from './task-pool.ts';
import { type Attachment, newSizes, type Sizes } from './task-runner.ts';

const MAX_ROUNDS = 4;

export interface CoordinatorOptions extends Pick<
  Attachment,
  'master' | 'config' | 'scratch' | 'sortBytes' | 'output'
> {
  readonly signal: AbortSignal;
}

/** Runs a plan on a cluster, leaving the sorted lines in the staging file and nothing on the cluster. */
export async function runPlan(plan: SortPlan, { signal, ...options }: CoordinatorOptions): Promise<void> {
  const { master, config } = options;
  // Someone is waiting at a prompt for a mistyped address to fail, or for Ctrl-C to end. Tasks stay patient.
  const impatient = { 'rss.rpc.timeout': '10s', ...config };
  await using app = await connect({ master, config: impatient, name: 'shoal-sort', signal });
  try {
    const shape = { maps: plan.splits.length, partitions: plan.bounds.length + 1 };
    await using shuffle = await app.createShuffle({ ...shape, signal });
    await runStages(plan, { ...options, handle: shuffle.handle, bounds: plan.bounds }, signal);
  } finally {
    await deleteApplication(app, signal);
  }
}

async function runStages(plan: SortPlan, attachment: Attachment, signal: AbortSignal): Promise<void> {
  await using pool = new TaskPool();
  await pool.attach(attachment, plan.processes, signal);
  using progress = new Progress();
  const stages = new Stages(plan, pool, progress);
  let maps = [...plan.splits.keys()];
  for (let round = 1; ; round++) {
    try {
      await stages.map(maps);
      await stages.reduce();
      return;
    } catch (error) {
      if (!hasCode(error, 'DATA_LOST') || round === MAX_ROUNDS) throw error;
      const { handle, master, config } = attachment;
      await using shuffle = await openShuffle(handle, { master, config, signal });
      maps = (await shuffle.status({ signal })).pending;
    }
  }
}

/** The two stages, which remember what is done so that they can run again after a loss. */
class Stages {
  readonly #plan: SortPlan;
  readonly #pool: TaskPool;
  readonly #progress: Progress;
  readonly #sizes: Sizes;
  readonly #counted = new Set<number>();
  readonly #sorted = new Set<number>();

  constructor(plan: SortPlan, pool: TaskPool, progress: Progress) {
    this.#plan = plan;
    this.#pool = pool;
    this.#progress = progress;
    this.#sizes = newSizes(plan.bounds.length + 1);
  }

  async map(maps: readonly number[]): Promise<void> {
    this.#progress.begin('shuffling', maps.length);
    await this.#pool.forEach(maps, async (runner, map) => {
      const sizes = await runner.map({ map, pieces: this.#plan.splits[map] ?? [] });
      this.#progress.advance(1);
      if (this.#counted.has(map)) return;
      this.#counted.add(map);
      for (const what of ['bytes', 'lines'] as const)
        for (const [partition, count] of sizes[what].entries()) this.#sizes[what][partition]! += count;
    });
  }

  async reduce(): Promise<void> {
    let end = 0;
    const tasks = Array.from(this.#sizes.bytes, (bytes, partition) => {
      end += bytes;
      return { partition, lines: this.#sizes.lines[partition]!, from: end - bytes, to: end };
    }).filter(({ partition, from, to }) => to > from && !this.#sorted.has(partition));
    this.#progress.begin('sorting', tasks.length);
    await this.#pool.forEach(tasks, async (runner, task) => {
      await runner.reduce(task);
      this.#sorted.add(task.partition);
      this.#progress.advance(1);
    });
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
