import type { VNode } from 'preact';
import type { ShuffleReport } from '../data/api.ts';
import { bytes, number } from '../format.ts';

/** Spark calls a partition skewed at five times the median too. */
const SKEWED_AT = 5;

/** A bar for each partition, or for the largest of each run of them, so that no hot one is averaged away. */
export function SkewPlot({ report }: { report: ShuffleReport }): VNode {
  const { peaks, partitionsPerPeak, medianBytes, largest, emptyPartitions, shuffle } = report;
  const [top] = largest;
  if (!top) return <p class="blank card">No data has been pushed yet.</p>;
  const factor = top.bytes / medianBytes;
  const last = shuffle!.partitions - 1;
  const verdict = `Partition ${number(top.partition)} has ${bytes(top.bytes)}, ${factor.toFixed(1)} times the median.`;
  const percentOf = (size: number): number => (100 * size) / top.bytes;
  const nameOf = (index: number): string =>
    partitionsPerPeak === 1
      ? `Partition ${index}`
      : `Largest of partitions ${index * partitionsPerPeak} to ${Math.min(last, (index + 1) * partitionsPerPeak - 1)}`;
  return (
    <figure class="card skew">
      <figcaption>
        <b class={factor >= SKEWED_AT ? 'hot' : ''}>
          {factor >= SKEWED_AT ? 'Skewed.' : 'No partition stands out.'}
        </b>{' '}
        {verdict}
        {emptyPartitions > 0 && ` ${number(emptyPartitions)} of ${number(last + 1)} have nothing.`}
      </figcaption>
      <svg role="img" aria-label={verdict} viewBox={`0 0 ${peaks.length} 100`} preserveAspectRatio="none">
        {peaks.map((size, index) => {
          const height = size > 0 ? Math.max(1, percentOf(size)) : 0;
          return (
            <rect
              key={index}
              class={size >= SKEWED_AT * medianBytes ? 'hot' : ''}
              x={index + 0.1}
              width={0.8}
              y={100 - height}
              height={height}
            >
              <title>{`${nameOf(index)}: ${bytes(size)}`}</title>
            </rect>
          );
        })}
        <line x1={0} x2={peaks.length} y1={100 - percentOf(medianBytes)} y2={100 - percentOf(medianBytes)} />
      </svg>
      <div class="toolbar quiet">
        <span>Partition 0</span>
        <span>
          The dashed line is the median, {bytes(medianBytes)}.
          {partitionsPerPeak > 1 && ` Each bar is the largest of ${number(partitionsPerPeak)} partitions.`}
        </span>
        <span>{number(last)}</span>
      </div>
    </figure>
  );
}
