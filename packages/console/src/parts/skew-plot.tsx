import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ShuffleReport } from '../data/api.ts';
import { bytes, number } from '../format.ts';

export const MEASURES: Record<string, { title: string; format: (amount: number) => string }> = {
  records: { title: 'Records', format: (amount) => number(Math.round(amount)) },
  rawBytes: { title: 'Raw bytes', format: bytes },
  bytes: { title: 'Stored bytes', format: bytes },
};

/** A bar for each partition, or for the largest of each run of them, so that no hot one is averaged away. */
export function SkewPlot({ report }: { report: ShuffleReport }): VNode {
  const { spreads, partitionsPerPeak, shuffle } = report;
  const skew = report.skew!;
  const [chosen, choose] = useState<string>();
  const spread = [chosen, skew.measure]
    .map((name) => spreads.find(({ measure }) => measure === name))
    .find(Boolean);
  if (!spread) return <p class="blank card">{skew.summary}</p>;
  const { peaks, typical, baseline, hotFrom } = spread;
  const { title, format } = MEASURES[spread.measure]!;
  const [top, last] = [Math.max(...peaks), shuffle!.partitions - 1];
  const percentOf = (size: number): number => (100 * size) / top;
  const nameOf = (index: number): string =>
    partitionsPerPeak === 1
      ? `Partition ${index}`
      : `Largest of partitions ${index * partitionsPerPeak} to ${Math.min(last, (index + 1) * partitionsPerPeak - 1)}`;
  const [lead, ...figures] = skew.summary.split(/(?<=\.) /);
  return (
    <figure class="card skew">
      <figcaption>
        <b class={skew.verdict === 'skewed' ? 'hot' : ''}>{lead}</b> {figures.join(' ')}
        {shuffle!.state === 'writing' && ' Records and raw bytes count only the maps that have finished.'}
      </figcaption>
      <div class="measures" role="group" aria-label="Measure">
        {spreads.map(({ measure, ratio }) => (
          <button key={measure} aria-pressed={measure === spread.measure} onClick={() => choose(measure)}>
            {MEASURES[measure]!.title} {ratio.toFixed(1)} ×
          </button>
        ))}
      </div>
      <svg
        role="img"
        aria-label={`${title} by partition`}
        viewBox={`0 0 ${peaks.length} 100`}
        preserveAspectRatio="none"
      >
        {peaks.map((size, index) => {
          const height = size > 0 ? Math.max(1, percentOf(size)) : 0;
          return (
            <rect
              key={index}
              class={size >= hotFrom ? 'hot' : ''}
              x={index + 0.1}
              width={0.8}
              y={100 - height}
              height={height}
            >
              <title>{`${nameOf(index)}: ${format(size)}`}</title>
            </rect>
          );
        })}
        <line x1={0} x2={peaks.length} y1={100 - percentOf(typical)} y2={100 - percentOf(typical)} />
      </svg>
      <div class="toolbar quiet">
        <span>Partition 0</span>
        <span>
          The dashed line is the {baseline}, {format(typical)}.
          {partitionsPerPeak > 1 && ` Each bar is the largest of ${number(partitionsPerPeak)} partitions.`}
        </span>
        <span>{number(last)}</span>
      </div>
    </figure>
  );
}
