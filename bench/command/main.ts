import { tmpdir } from 'node:os';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { readSpace } from '#common/runtime/file-system-space';
import { inTurn, type Measure, type Run } from '../runner/run.ts';
import { compileBaseline } from './baseline.ts';
import { epochs, growth, maps } from './growth.ts';
import { master } from './master.ts';
import { matrix } from './matrix.ts';
import { memory } from './memory.ts';
import { blocks, scale, SCALE } from './size.ts';
import { sparse } from './sparse.ts';
import { compression, small, speed, threads } from './speed.ts';
import { type Bench, type Part, PARTS, type BenchOptions } from './suite.ts';

const MEASURES: Record<Part, Measure<Bench>> = {
  speed,
  small,
  compression,
  threads,
  scale,
  blocks,
  memory,
  master,
  sparse,
  growth,
  epochs,
  maps,
  matrix,
};
const FOR_ANY_CLUSTER: readonly Part[] = ['speed', 'small', 'compression', 'matrix'];

export async function runBench(
  run: Run,
  options: BenchOptions,
  only: readonly Part[] | undefined,
): ReturnType<Measure> {
  const { given, sizeBytes } = options;
  const parts = only ?? (given ? FOR_ANY_CLUSTER : PARTS);
  const unfit = given && parts.find((part) => !FOR_ANY_CLUSTER.includes(part));
  if (unfit)
    throw new ShoalError(
      'INVALID_ARGUMENT',
      `${unfit} starts its own daemons: with --master, choose from ${FOR_ANY_CLUSTER.join(', ')}`,
    );
  if (!given) await checkSpace(run.folder, sizeBytes * (parts.includes('scale') ? SCALE : 2));
  const needsBaseline = !given && (parts.includes('speed') || parts.includes('scale'));
  const baseline = needsBaseline ? await compileBaseline(run.folder, run.signal) : undefined;
  return inTurn({ ...run, ...options, baseline }, MEASURES, parts);
}

async function checkSpace(directory: string, sizeBytes: number): Promise<void> {
  const { freeBytes } = await readSpace(directory);
  const [freeMiB, neededMiB] = [Math.floor(freeBytes / MIB), Math.ceil((sizeBytes * 1.1) / MIB)];
  if (freeMiB >= neededMiB) return;
  throw new ShoalError(
    'NO_CAPACITY',
    `the benchmark needs ${neededMiB} MiB in ${tmpdir()}, which has ${freeMiB} MiB: lower --size, choose parts with --only, or set TMPDIR`,
  );
}
