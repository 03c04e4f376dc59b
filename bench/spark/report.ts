import { formatTable } from '../../packages/cli/src/admin/table.ts';
import { median as middle } from '../measures.ts';
import type { Sample, Variant } from './contender.ts';

/** Medians over the rounds. Ratios are to built-in shuffle, and absent if that did not run. */
export interface Row extends Sample {
  readonly job: string;
  readonly variant: Variant;
  readonly cpuSeconds: number;
  readonly wallRatio: number | undefined;
  readonly cpuRatio: number | undefined;
  readonly samples: readonly Sample[];
}

function median(samples: readonly Sample[], figure: (sample: Sample) => number): number {
  return middle(samples.map(figure));
}

const wall = ({ wallSeconds }: Sample): number => wallSeconds;
const cpu = ({ sparkCpuSeconds, daemonCpuSeconds }: Sample): number => sparkCpuSeconds + daemonCpuSeconds;

export function summarize(job: string, byVariant: ReadonlyMap<Variant, readonly Sample[]>): Row[] {
  const builtIn = byVariant.get('built-in');
  return [...byVariant].map(([variant, samples]) => ({
    job,
    variant,
    wallSeconds: median(samples, wall),
    wallRatio: builtIn && median(samples, wall) / median(builtIn, wall),
    cpuSeconds: median(samples, cpu),
    cpuRatio: builtIn && median(samples, cpu) / median(builtIn, cpu),
    sparkCpuSeconds: median(samples, ({ sparkCpuSeconds }) => sparkCpuSeconds),
    daemonCpuSeconds: median(samples, ({ daemonCpuSeconds }) => daemonCpuSeconds),
    shuffledBytes: median(samples, ({ shuffledBytes }) => shuffledBytes),
    samples,
  }));
}

export function table(rows: readonly Row[]): string {
  const ratio = (value: number | undefined): string => (value === undefined ? '-' : `${value.toFixed(2)}x`);
  const range = (times: number[]): string =>
    `${Math.min(...times).toFixed(1)}-${Math.max(...times).toFixed(1)}`;
  return formatTable(
    ['JOB', 'SHUFFLE', 'WALL S', 'RANGE', 'RATIO', 'CPU S', 'RATIO', 'OF WHICH DAEMONS', 'MIB'],
    rows.map((row) => [
      row.job,
      row.variant,
      row.wallSeconds.toFixed(1),
      range(row.samples.map(wall)),
      ratio(row.wallRatio),
      row.cpuSeconds.toFixed(1),
      ratio(row.cpuRatio),
      row.daemonCpuSeconds.toFixed(1),
      (row.shuffledBytes / 2 ** 20).toFixed(1),
    ]),
  );
}
