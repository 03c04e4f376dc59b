import { statfs } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { VERSION } from '../installation.ts';
import { Progress } from '../jobs/progress.ts';
import { scratchDirectory } from '../jobs/temporary-path.ts';
import { compileBaseline } from './baseline.ts';
import { master } from './measures/master.ts';
import { matrix } from './measures/matrix.ts';
import { memory } from './measures/memory.ts';
import { blocks, scale, SCALE } from './measures/size.ts';
import { sparse } from './measures/sparse.ts';
import { compression, small, speed, threads } from './measures/speed.ts';
import type { Cell, Report, Result } from './result.ts';
import { type BenchOptions, type Measure, type Part, PARTS } from './suite.ts';

const MEASURES: Record<Part, Measure> = {
  speed,
  small,
  compression,
  threads,
  scale,
  blocks,
  memory,
  master,
  sparse,
  matrix,
};
const FOR_ANY_CLUSTER: readonly Part[] = ['speed', 'small', 'compression', 'matrix'];

export async function runBench(options: BenchOptions, only: readonly Part[] | undefined): Promise<Report> {
  const { given, signal, ...workload } = options;
  const parts = only ?? (given ? FOR_ANY_CLUSTER : PARTS);
  const unfit = given && parts.find((part) => !FOR_ANY_CLUSTER.includes(part));
  if (unfit)
    throw new ShoalError(
      'INVALID_ARGUMENT',
      `${unfit} starts its own daemons: with --master, choose from ${FOR_ANY_CLUSTER.join(', ')}`,
    );
  ignoreCallerSettings();
  using scratch = await scratchDirectory('bench');
  if (!given) await checkSpace(scratch.path, workload.sizeBytes * (parts.includes('scale') ? SCALE : 2));
  const needsBaseline = !given && (parts.includes('speed') || parts.includes('scale'));
  const baseline = needsBaseline ? await compileBaseline(scratch.path, signal) : undefined;

  using progress = new Progress();
  const found: (Result | Cell)[] = [];
  for (const part of parts) {
    progress.begin(part, 1);
    found.push(...(await MEASURES[part]({ ...options, baseline, progress })));
  }
  return {
    version: VERSION,
    machine: {
      cpu: cpus()[0]?.model ?? 'unknown',
      cores: availableParallelism(),
      platform: process.platform,
      node: process.version,
    },
    workload,
    results: found.filter((one) => 'id' in one),
    matrix: found.filter((one) => 'locality' in one),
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
    `the benchmark needs ${neededMiB} MiB in ${tmpdir()}, which has ${freeMiB} MiB: lower --size, choose parts with --only, or set TMPDIR`,
  );
}
