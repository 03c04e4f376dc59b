import { MIB } from '#common/protocol/limits';
import type { ShuffleReport, Skew, Spread } from '#common/protocol/messages';
import { describeBytes } from '#common/quota';
import { bySize, type Measure, type Measured, MEASURES, sizeOf } from './partition-sizes.ts';

/** Spark calls a partition skewed at five times the median too. */
const SKEWED_AT = 5;
/** A smaller partition holds nothing up, however it compares with the others. */
const MATTERS_FROM = { records: 10_000, rawBytes: MIB, bytes: MIB };
const PEAKS = 512;
const LARGEST = 10;

type MeasureSpread = Spread & { readonly measure: Measure };
type SkewReport = { skew: Skew } & Pick<
  ShuffleReport,
  | 'spreads'
  | 'medianBytes'
  | 'emptyPartitions'
  | 'largest'
  | 'peaks'
  | 'partitionsPerPeak'
  | 'silentLocations'
  | 'uncountedLocations'
  | 'hasKeys'
>;

export function skewOf(measured: Measured): SkewReport {
  const { bytes, silentLocations, uncountedLocations, hasKeys } = measured;
  const filled = filledOf(bytes.toSorted());
  const spreads = spreadsOf(measured);
  return {
    skew: judge(measured, spreads),
    spreads,
    medianBytes: medianOf(filled),
    emptyPartitions: bytes.length - filled.length,
    largest: bySize(bytes, 0, Math.min(LARGEST, filled.length), true).map((one) => sizeOf(measured, one)),
    peaks: peaksOf(bytes),
    partitionsPerPeak: Math.ceil(bytes.length / PEAKS),
    silentLocations,
    uncountedLocations,
    hasKeys,
  };
}

/** Records and raw bytes are left out while some location has told only its stored bytes. */
export function spreadsOf(measured: Measured): MeasureSpread[] {
  return MEASURES.filter((measure) => measure === 'bytes' || measured.uncountedLocations === 0)
    .map((measure) => spreadOf(measured, measure))
    .filter(({ total }) => total > 0);
}

export function hotPartitions(measured: Measured, spreads: readonly MeasureSpread[]): number[] {
  const hot: number[] = [];
  const uneven = spreads.filter(hasHot);
  for (let partition = 0; uneven.length > 0 && partition < measured.bytes.length; partition++)
    if (uneven.some(({ measure, hotFrom }) => measured[measure][partition]! >= hotFrom)) hot.push(partition);
  return hot;
}

/** A partition whose location is silent would pass for empty, so it is no part of the comparison. */
function comparable(measured: Measured, measure: Measure): Float64Array {
  const { [measure]: sizes, unknown, silentLocations } = measured;
  return silentLocations > 0 ? sizes.filter((_, partition) => !unknown[partition]) : sizes;
}

function spreadOf(measured: Measured, measure: Measure): MeasureSpread {
  const sorted = comparable(measured, measure).toSorted();
  const filled = filledOf(sorted);
  const total = filled.reduce((sum, size) => sum + size, 0);
  const [median, largest] = [medianOf(sorted), sorted.at(-1) ?? 0];
  const typical = median || total / sorted.length;
  const alone = filled.length === 1 && sorted.length > 1;
  return {
    measure,
    total,
    partition: measured[measure].findIndex((size, at) => size === largest && !measured.unknown[at]),
    largest,
    typical,
    baseline: median > 0 ? 'median' : 'mean',
    ratio: largest / typical,
    hotFrom: Math.max(MATTERS_FROM[measure], alone ? largest : SKEWED_AT * (median || medianOf(filled))),
    peaks: peaksOf(measured[measure]),
  };
}

function judge(measured: Measured, spreads: readonly MeasureSpread[]): Skew {
  const weight = (one: MeasureSpread): number => Number(hasHot(one)) + Number(matters(one));
  const [worst] = spreads.toSorted((a, b) => weight(b) - weight(a) || b.ratio - a.ratio);
  if (!worst) {
    const summary = measured.silentLocations > 0 ? 'No sizes are known.' : 'No data has been pushed yet.';
    return { verdict: 'empty', measure: 'bytes', partition: 0, ratio: 0, hotPartitions: 0, summary };
  }
  const { measure, partition, ratio } = worst;
  const hot = hotPartitions(measured, spreads).length;
  const [verdict, lead] = verdictOf(worst);
  const sizes = comparable(measured, measure);
  const empty = sizes.reduce((count, size) => count + Number(size === 0), 0);
  const summary = [
    lead,
    figuresOf(worst),
    hot > 1 && `${number(hot)} partitions are hot.`,
    empty > 0 && `${number(empty)} of ${number(sizes.length)} have nothing.`,
    worst.baseline === 'mean' && 'There may be fewer keys than partitions.',
  ];
  return {
    verdict,
    measure,
    partition,
    ratio,
    hotPartitions: hot,
    summary: summary.filter(Boolean).join(' '),
  };
}

function verdictOf(spread: MeasureSpread): [verdict: string, lead: string] {
  if (hasHot(spread)) return ['skewed', 'Skewed.'];
  if (!matters(spread)) return ['small', 'Too small for skew to matter.'];
  if (spread.baseline === 'mean') return ['sparse', 'Few partitions have data, and those are alike.'];
  return ['even', 'No partition stands out.'];
}

function figuresOf({ measure, partition, largest, total, ratio, baseline }: MeasureSpread): string {
  const size = describeBytes(largest).replace(/(?<=\d)(?=[A-Z])/, ' ');
  const amount = {
    records: `${number(largest)} ${largest === 1 ? 'record' : 'records'}`,
    rawBytes: `${size} before compression`,
    bytes: `${size} stored`,
  }[measure];
  const comparison =
    largest === total ? 'which is all the data' : `${ratio.toFixed(1)} times the ${baseline}`;
  return `Partition ${partition} has ${amount}, ${comparison}.`;
}

function hasHot({ largest, hotFrom }: Spread): boolean {
  return largest >= hotFrom;
}

function matters({ largest, measure }: MeasureSpread): boolean {
  return largest >= MATTERS_FROM[measure];
}

function filledOf(sorted: Float64Array): Float64Array {
  return sorted.subarray(sorted.lastIndexOf(0) + 1);
}

function medianOf(sorted: Float64Array): number {
  return sorted[(sorted.length - 1) >> 1] ?? 0;
}

function peaksOf(sizes: Float64Array): number[] {
  const run = Math.ceil(sizes.length / PEAKS);
  return Array.from({ length: Math.ceil(sizes.length / run) }, (_, index) =>
    Math.max(...sizes.subarray(index * run, (index + 1) * run)),
  );
}

function number(amount: number): string {
  return amount.toLocaleString('en');
}
