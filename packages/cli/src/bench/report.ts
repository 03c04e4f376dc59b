import { MIB } from '#common/protocol/limits';
import { formatSize } from '#common/settings/value-types';
import { formatTable } from '../admin/table.ts';

/** In MiB of records per second. */
export interface Rates {
  readonly push: number;
  readonly fetch: number;
}

export interface Round {
  readonly shoal: Rates;
  readonly baseline: Rates | null;
}

/** Medians over the rounds. What needs the baseline is null without it. */
interface SpeedResult {
  readonly mibPerSecond: number;
  readonly baselineMibPerSecond: number | null;
  readonly ratio: number | null;
  readonly targetRatio: number;
  readonly met: boolean | null;
}

interface MemoryResult {
  readonly peakBytes: number;
  readonly budgetBytes: number;
  readonly met: boolean;
}

export interface Report {
  readonly machine: { cpu: string; cores: number; platform: string; node: string };
  readonly workload: { sizeBytes: number; recordBytes: number; partitions: number };
  readonly push: SpeedResult;
  readonly fetch: SpeedResult;
  readonly memory: Record<'worker' | 'workerWith64Writers' | 'writerTo50000Partitions', MemoryResult>;
  readonly rounds: readonly Round[];
}

/** Ratios are taken within each round, because a machine's speed drifts more than that between rounds. */
export function speedResult(rounds: readonly Round[], kind: keyof Rates, targetRatio: number): SpeedResult {
  const ratio = median(
    rounds.flatMap(({ shoal, baseline }) => (baseline ? shoal[kind] / baseline[kind] : [])),
  );
  return {
    mibPerSecond: median(rounds.map(({ shoal }) => shoal[kind])) ?? 0,
    baselineMibPerSecond: median(rounds.flatMap(({ baseline }) => baseline?.[kind] ?? [])),
    ratio,
    targetRatio,
    met: ratio === null ? null : ratio >= targetRatio,
  };
}

export function memoryResult(peakBytes: number, budgetBytes: number): MemoryResult {
  return { peakBytes, budgetBytes: Math.round(budgetBytes), met: peakBytes <= budgetBytes };
}

function median(values: readonly number[]): number | null {
  const sorted = values.toSorted((a, b) => a - b);
  const low = sorted[Math.ceil(sorted.length / 2) - 1];
  const high = sorted[Math.floor(sorted.length / 2)];
  return low === undefined || high === undefined ? null : (low + high) / 2;
}

export function formatReport({ machine, workload, push, fetch, memory, rounds }: Report): string {
  const heading = [
    `${formatSize(workload.sizeBytes)} of ${formatSize(workload.recordBytes)} records over ` +
      `${workload.partitions} partitions; one client, one worker, one copy, no compression`,
    `${machine.cpu}, ${machine.cores} cores, ${machine.platform}, Node ${machine.node}`,
  ];
  const speeds = formatTable(
    [`MEDIAN OF ${rounds.length}`, 'SHOAL', 'C BASELINE', 'RATIO', 'TARGET', 'RESULT'],
    [speedRow('push', push), speedRow('fetch', fetch)],
  );
  const peaks = formatTable(
    ['PEAK RSS', 'USED', 'BUDGET', 'RESULT'],
    [
      memoryRow('worker', memory.worker),
      memoryRow('worker, 64 writers', memory.workerWith64Writers),
      memoryRow('writer, 50,000 partitions', memory.writerTo50000Partitions),
    ],
  );
  return [heading.join('\n'), speeds, peaks].join('\n\n');
}

function speedRow(name: string, result: SpeedResult): string[] {
  const rate = (value: number | null): string => (value === null ? '-' : `${value.toFixed(0)} MiB/s`);
  const rates = [rate(result.mibPerSecond), rate(result.baselineMibPerSecond)];
  return [
    name,
    ...rates,
    result.ratio?.toFixed(2) ?? '-',
    result.targetRatio.toFixed(2),
    verdict(result.met),
  ];
}

function memoryRow(name: string, { peakBytes, budgetBytes, met }: MemoryResult): string[] {
  return [name, ...[peakBytes, budgetBytes].map((bytes) => `${(bytes / MIB).toFixed(0)} MiB`), verdict(met)];
}

function verdict(met: boolean | null): string {
  if (met === null) return '-';
  return met ? 'met' : 'missed';
}
