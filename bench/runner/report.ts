import { groupBy } from '#common/collections';
import { formatTable } from '#common/terminal/table';
import type { Change } from './compare.ts';
import { type Cell, type Report, type Result, scoreOf } from './result.ts';

export function figure(value: number | null | undefined): string {
  if (value === null || value === undefined) return '-';
  return value.toLocaleString(
    'en',
    value < 100 ? { maximumSignificantDigits: value < 1 ? 2 : 3 } : { maximumFractionDigits: 0 },
  );
}

export function formatReport(
  { version, machine, workload, results, matrix }: Report,
  changes: readonly Change[],
  caption: string,
): string {
  const heading = [
    `Shoal ${version}; ${machine.cpu}, ${machine.cores} cores, ${machine.platform}, Node ${machine.node}`,
    `${workload.rounds} rounds. ${caption}`.trim(),
  ];
  const head = [
    'MEASURE',
    'MEDIAN',
    'BASELINE',
    'RATIO',
    'RANGE',
    'TARGET',
    'RESULT',
    'CPU S/GIB',
    'PEAK MIB: WORKER',
    'CLIENT',
  ];
  const changeRows = changes.map(({ title, before, now, verdict }) => [
    title,
    figure(before),
    figure(now),
    verdict,
  ]);
  return [
    heading.join('\n'),
    results.length > 0 && formatTable(head, results.map(rowOf)),
    matrix.length > 0 &&
      matrixTable('THOUSAND TUPLES/S', matrix, (cell) => figure(cell.tuplesPerSecond / 1000)),
    matrix.length > 0 && matrixTable('MEDIAN LATENCY, MS', matrix, (cell) => figure(cell.medianLatencyMs)),
    changes.length > 0 && formatTable(['MEASURE', 'BEFORE', 'NOW', 'CHANGE'], changeRows),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function rowOf(result: Result): string[] {
  const { title, unit, value, baseline, against, ratio, target, better, met } = result;
  const score = scoreOf(result);
  return [
    title,
    value ? `${figure(value.median)} ${unit}` : '-',
    baseline ? `${figure(baseline.median)} (${against})` : '-',
    figure(ratio?.median),
    score && result.samples.length > 1 ? `${figure(score.min)}-${figure(score.max)}` : '-',
    target === undefined ? '-' : `${better === 'higher' ? '>=' : '<='}${figure(target)}`,
    met === null ? '-' : met ? 'met' : 'missed',
    ...[result.cpuSecondsPerGib, result.workerPeakMib, result.clientPeakMib].map(figure),
  ];
}

function matrixTable(title: string, matrix: readonly Cell[], show: (cell: Cell) => string): string {
  const rows = [...groupBy(matrix, ({ locality, arrays }) => `${locality}, ${arrays}`)];
  const sizes = rows[0]![1].map(({ tupleBytes }) => `${tupleBytes} B`);
  return formatTable(
    [title, ...sizes],
    rows.map(([name, cells]) => [name, ...cells.map(show)]),
  );
}
