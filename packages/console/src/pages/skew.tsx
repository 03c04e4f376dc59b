import type { VNode } from 'preact';
import type { ShuffleReport } from '../data/api.ts';
import { number } from '../format.ts';
import { SkewPlot } from '../parts/skew-plot.tsx';

/** The part of a shuffle's page that says how its data is spread. */
export function SkewSection({ report }: { report: ShuffleReport }): VNode {
  const { silentLocations } = report;
  return (
    <>
      <h2>Partition sizes</h2>
      {silentLocations > 0 && (
        <p class="notice warn">Locations that did not answer, and are left out: {number(silentLocations)}.</p>
      )}
      <SkewPlot report={report} />
    </>
  );
}
