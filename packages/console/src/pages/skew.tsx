import './skew.css';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import {
  type HeavyKey,
  type HotPartition,
  type PartitionSize,
  path,
  type ShuffleReport,
} from '../data/api.ts';
import { useOverview } from '../data/use-live.ts';
import { number, percent } from '../format.ts';
import { MEASURES, SkewPlot } from '../parts/skew-plot.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';

const PARTITION: Column<{ partition: number }> = {
  title: 'Partition',
  sort: 'partition',
  cell: ({ partition }) => partition,
};

const SIZE_COLUMNS = (['records', 'rawBytes', 'bytes'] as const).map((measure): Column<PartitionSize> => {
  const { title, format } = MEASURES[measure]!;
  return { title, sort: measure, numeric: true, cell: (one) => format(one[measure]) };
});

const HOT_COLUMNS: Column<HotPartition>[] = [
  PARTITION,
  {
    title: 'Skew',
    sort: 'ratio',
    numeric: true,
    cell: ({ ratio, measure }) => `${ratio.toFixed(1)} × in ${MEASURES[measure]!.title.toLowerCase()}`,
  },
  ...SIZE_COLUMNS,
  {
    title: 'Maps that feed it most',
    cell: ({ maps }) =>
      maps.map(({ map, share }) => `${map} (${share < 0.01 ? '<1%' : percent(share)})`).join(', ') || '–',
  },
];

const KEY_COLUMNS: Column<HeavyKey>[] = [
  {
    title: 'Key',
    sort: 'key',
    cell: ({ key }) => (key.trim() ? <code class="heavy-key">{key}</code> : <span class="quiet">blank</span>),
  },
  PARTITION,
  {
    title: 'Estimated records',
    sort: 'records',
    numeric: true,
    cell: ({ records }) => `about ${number(records)}`,
  },
];

const partitionOf = ({ partition }: { partition: number }): string => String(partition);

/** The part of a shuffle's page that says how its data is spread. */
export function SkewSection({ report }: { report: ShuffleReport }): VNode {
  const { silentLocations, uncountedLocations } = report;
  const { id } = report.shuffle!;
  const [listsAll, setListsAll] = useState(false);
  return (
    <>
      <h2>Partition sizes</h2>
      {silentLocations > 0 && (
        <p class="notice warn">Locations that did not answer, and are left out: {number(silentLocations)}.</p>
      )}
      {uncountedLocations > 0 && (
        <p class="notice warn">
          Only stored bytes are compared. Locations whose workers are older, or are still counting records:{' '}
          {number(uncountedLocations)}.
        </p>
      )}
      <SkewPlot report={report} />
      <details class="all-partitions" onToggle={({ currentTarget }) => setListsAll(currentTarget.open)}>
        <summary>All partitions</summary>
        {listsAll && (
          <PagedTable
            name="partitions"
            path={path`shuffles/${id}/partitions`}
            columns={[PARTITION, ...SIZE_COLUMNS]}
            keyOf={partitionOf}
            firstOrder={{ sort: report.skew!.measure, descending: true }}
            empty="It has no partition."
          />
        )}
      </details>
      {report.skew!.hotPartitions > 0 && (
        <>
          <h2>Hot partitions</h2>
          <PagedTable
            name="hotspots"
            path={path`shuffles/${id}/hotspots`}
            columns={HOT_COLUMNS}
            keyOf={partitionOf}
            firstOrder={{ sort: 'ratio', descending: true }}
            empty="No partition is hot."
          />
        </>
      )}
      {(report.hasKeys || report.skew!.hotPartitions > 0) && <HeavyKeys report={report} />}
    </>
  );
}

function HeavyKeys({ report: { hasKeys, shuffle } }: { report: ShuffleReport }): VNode {
  const { user } = useOverview();
  return (
    <>
      <h2>Heaviest keys</h2>
      {!hasKeys ? (
        <p class="blank card">
          No keys were reported. Writers that know their keys do so with <code>rss.shuffle.reportKeys</code>.
        </p>
      ) : user !== '' && user !== shuffle!.user ? (
        <p class="blank card">Keys are data, so only the shuffle's owner sees them.</p>
      ) : (
        <PagedTable
          name="keys"
          path={path`shuffles/${shuffle!.id}/keys`}
          columns={KEY_COLUMNS}
          keyOf={({ partition, key }) => `${partition} ${key}`}
          firstOrder={{ sort: 'records', descending: true }}
          empty="No key stands out."
        />
      )}
    </>
  );
}
