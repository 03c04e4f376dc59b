import { statfs } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { defaultSettings } from '#common/settings/index';
import { Progress } from '../jobs/progress.ts';
import { scratchDirectory } from '../jobs/temporary-path.ts';
import { compileBaseline, type Baseline } from './baseline.ts';
import { peakRssBytes } from './peak-rss.ts';
import { memoryResult, speedResult, type Rates, type Report, type Round } from './report.ts';
import { Rig } from './rig.ts';
import { RECORD_BYTES, type Workload } from './workload.ts';

const PARTITIONS = 200;
const MANY_WRITERS = 64;
const MANY_PARTITIONS = 50_000;
const DEFAULTS = defaultSettings();
const WRITER_BYTES = DEFAULTS['push.memory'];
/** One process plays all the writers, and 64 default budgets would be 8 GiB. */
const CROWDED_WRITER_BYTES = 16 * MIB;

export interface BenchOptions {
  readonly sizeBytes: number;
  readonly rounds: number;
  readonly signal: AbortSignal;
}

export async function runBench(options: BenchOptions): Promise<Report> {
  const { sizeBytes, signal } = options;
  ignoreCallerSettings();
  using scratch = await scratchDirectory('bench');
  await checkSpace(scratch.path, sizeBytes);
  const baseline = await compileBaseline(scratch.path, signal);

  using progress = new Progress();
  progress.begin('speed', options.rounds + 1);
  const { rounds, workerBytes } = await measureSpeed(options, baseline, progress);
  progress.begin('memory', 2);
  const crowdedWorkerBytes = await measureManyWriters(options);
  progress.advance(1);
  const writerBytes = await measureManyPartitions(options);

  const poolBytes = DEFAULTS['worker.flush.queue.capacity'] * DEFAULTS['worker.flush.buffer.size'];
  const workerBudgetBytes = poolBytes * 1.2 + 150 * MIB;
  return {
    machine: {
      cpu: cpus()[0]?.model ?? 'unknown',
      cores: availableParallelism(),
      platform: process.platform,
      node: process.version,
    },
    workload: { sizeBytes, recordBytes: RECORD_BYTES, partitions: PARTITIONS },
    push: speedResult(rounds, 'push', 0.5),
    fetch: speedResult(rounds, 'fetch', 0.2),
    memory: {
      worker: memoryResult(workerBytes, workerBudgetBytes),
      workerWith64Writers: memoryResult(crowdedWorkerBytes, workerBudgetBytes),
      writerTo50000Partitions: memoryResult(writerBytes, WRITER_BYTES + 100 * MIB),
    },
    rounds,
  };
}

/** The targets are stated for default settings, and the SDK would pick up these variables. */
function ignoreCallerSettings(): void {
  for (const name of Object.keys(process.env)) {
    if (name.startsWith('RSS_')) Reflect.deleteProperty(process.env, name);
  }
}

async function checkSpace(directory: string, sizeBytes: number): Promise<void> {
  const { bavail, bsize } = await statfs(directory);
  const [freeMiB, neededMiB] = [Math.floor((bavail * bsize) / MIB), Math.ceil((sizeBytes * 1.1) / MIB)];
  if (freeMiB >= neededMiB) return;
  throw new ShoalError(
    'NO_CAPACITY',
    `the benchmark needs ${neededMiB} MiB in ${tmpdir()}, which has ${freeMiB} MiB: lower --size or set TMPDIR`,
  );
}

function workloadOf(sizeBytes: number, maps: number, partitions: number): Workload {
  return { maps, partitions, recordsPerMap: Math.ceil(sizeBytes / RECORD_BYTES / maps) };
}

async function measureSpeed(
  { sizeBytes, rounds: count, signal }: BenchOptions,
  baseline: Baseline | undefined,
  progress: Progress,
): Promise<{ rounds: Round[]; workerBytes: number }> {
  await using rig = await Rig.start(signal);
  const rounds: Round[] = [];
  const workerBytes = await peakRssBytes(rig.workerPid, async () => {
    for (let round = 0; round <= count; round++) {
      const isWarmUp = round === 0;
      const baselineRates = (await baseline?.(sizeBytes)) ?? null;
      const shoalRates = await pushAndFetch(rig, workloadOf(sizeBytes, 1, PARTITIONS), isWarmUp);
      if (!isWarmUp) rounds.push({ shoal: shoalRates, baseline: baselineRates });
      progress.advance(1);
    }
  });
  return { rounds, workerBytes };
}

function pushAndFetch(rig: Rig, workload: Workload, everyByte: boolean): Promise<Rates> {
  const mebibytes = (workload.recordsPerMap * RECORD_BYTES) / MIB;
  return rig.withShuffle(workload, async (target) => ({
    push: mebibytes / (await rig.client.run('push', { ...target, writerBytes: WRITER_BYTES })),
    fetch: mebibytes / (await rig.client.run('fetch', { ...target, everyByte })),
  }));
}

async function measureManyWriters({ sizeBytes, signal }: BenchOptions): Promise<number> {
  await using rig = await Rig.start(signal);
  return await rig.withShuffle(workloadOf(sizeBytes, MANY_WRITERS, PARTITIONS), (target) =>
    peakRssBytes(rig.workerPid, async () => {
      await rig.client.run('push', { ...target, writerBytes: CROWDED_WRITER_BYTES });
      await rig.client.run('fetch', { ...target, everyByte: true });
    }),
  );
}

async function measureManyPartitions({ sizeBytes, signal }: BenchOptions): Promise<number> {
  await using rig = await Rig.start(signal);
  return await rig.withShuffle(workloadOf(sizeBytes, 1, MANY_PARTITIONS), async (target) => {
    const writerBytes = await peakRssBytes(rig.client.pid ?? NaN, () =>
      rig.client.run('push', { ...target, writerBytes: WRITER_BYTES }),
    );
    await rig.client.run('fetch', { ...target, everyByte: true });
    return writerBytes;
  });
}
