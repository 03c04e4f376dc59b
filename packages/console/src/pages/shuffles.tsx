import type { VNode } from 'preact';
import {
  type CopyStatus,
  type LocationStatus,
  path,
  request,
  type ShuffleReport,
  type ShuffleStatus,
} from '../data/api.ts';
import { useResource } from '../data/use-resource.ts';
import { bytes, number } from '../format.ts';
import { Action } from '../parts/action.tsx';
import { RiskBadge, RiskNotice } from '../parts/risk.tsx';
import { Badge, Facts, Heading, Loaded, Origin, TwoLines, Usage } from '../parts/small.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';
import { SkewSection } from './skew.tsx';

const progressOf = (one: ShuffleStatus): VNode => <Usage used={one.finishedMaps} limit={one.maps} calm />;
/** That a shuffle was written is no comfort while it cannot be read. */
const stateOf = ({ state, risk }: ShuffleStatus): VNode => (
  <>
    <RiskBadge risk={risk} />{' '}
    {risk?.state !== 'unreadable' && risk?.state !== 'lost' && <Badge state={state} />}
  </>
);
const ownerOf = (one: ShuffleStatus): VNode => (
  <a href={path`#/applications/${one.application}`}>{one.applicationName}</a>
);

const COLUMNS: Column<ShuffleStatus>[] = [
  {
    title: 'Shuffle',
    sort: 'name',
    cell: ({ id, name }) => <a href={path`#/shuffles/${id}`}>{name || id}</a>,
  },
  { title: 'State', sort: 'risk.level', worstFirst: true, cell: stateOf },
  {
    title: 'Application',
    sort: 'applicationName',
    cell: (one) => (
      <>
        {ownerOf(one)}
        <div class="clipped quiet">{one.applicationOrigin?.id}</div>
      </>
    ),
  },
  {
    title: 'Stage',
    sort: 'origin.stage',
    cell: ({ origin }) => <TwoLines first={origin?.stage} second={origin?.callSite} />,
  },
  { title: 'Maps finished', sort: 'finishedMaps', numeric: true, cell: progressOf },
  { title: 'Partitions', sort: 'partitions', numeric: true, cell: ({ partitions }) => number(partitions) },
  { title: 'Copies asked', sort: 'copies', numeric: true, cell: ({ copies }) => copies },
  { title: 'Stored', sort: 'storedBytes', numeric: true, cell: ({ storedBytes }) => bytes(storedBytes) },
];

const LOCATION_COLUMNS: Column<LocationStatus>[] = [
  {
    title: 'Partitions',
    sort: 'range',
    cell: ({ partitions }) => `${partitions!.from} to ${partitions!.to - 1}`,
  },
  { title: 'Epoch', sort: 'epoch', cell: ({ epoch, sealed }) => `${epoch}${sealed ? ', sealed' : ''}` },
  { title: 'First copy', cell: ({ copies }) => copyOf(copies[0]) },
  { title: 'Second copy', cell: ({ copies }) => (copies.length > 1 ? copies.slice(1).map(copyOf) : '–') },
  {
    title: 'Problem',
    sort: 'short',
    cell: ({ short, problem }) => (short ? `Too few copies${problem && `: ${problem}`}` : '–'),
  },
];

function copyOf(copy: CopyStatus | undefined): VNode | string {
  if (!copy) return '–';
  const { worker, address, directory, state } = copy;
  return (
    <>
      {worker ? <a href={path`#/workers/${worker}`}>{address}</a> : address}{' '}
      {state !== 'active' && <Badge state={state} />}
      <div class="quiet">{directory}</div>
    </>
  );
}

export function ShuffleTable({ filter }: { filter?: Record<string, string> }): VNode {
  return (
    <PagedTable
      name="shuffles"
      filter={filter}
      columns={COLUMNS}
      keyOf={({ id }) => id}
      empty="There is no shuffle now."
    />
  );
}

export function ShufflesPage(): VNode {
  return (
    <>
      <Heading title="Shuffles" />
      <ShuffleTable />
    </>
  );
}

export function ShufflePage({ id }: { id: string }): VNode {
  const resource = useResource<ShuffleReport>(path`shuffles/${id}`);
  const status = resource.value?.shuffle;
  const name = status?.name || id;
  return (
    <>
      <Heading title={`Shuffle ${name}`}>
        {status && stateOf(status)}
        {status && (
          <div class="actions">
            <Action
              label="Remove"
              subject={name}
              danger
              run={() => request(path`shuffles/${id}`, 'DELETE')}
              done={() => (location.hash = '#/shuffles')}
            >
              Its data is deleted for good, and tasks that use it fail.
            </Action>
          </div>
        )}
      </Heading>
      <Loaded of={resource}>{(report) => <Report report={report} />}</Loaded>
    </>
  );
}

function Report({ report }: { report: ShuffleReport }): VNode {
  const shuffle = report.shuffle!;
  const facts = {
    Application: <div class="clipped">{ownerOf(shuffle)}</div>,
    'Maps finished': progressOf(shuffle),
    Partitions: number(shuffle.partitions),
    'Stored, counting every copy': bytes(shuffle.storedBytes),
    ...(shuffle.remoteBytes > 0 && { 'Of that, in the object store': bytes(shuffle.remoteBytes) }),
  };
  return (
    <>
      {shuffle.risk && <RiskNotice risk={shuffle.risk} />}
      <Origin
        texts={{
          Stage: shuffle.origin?.stage,
          'Call site': shuffle.origin?.callSite,
          'Application in the engine': shuffle.applicationOrigin?.id,
        }}
      />
      <Facts facts={facts} />
      <SkewSection report={report} />
      <h2>Locations</h2>
      <PagedTable
        name="locations"
        hint="Search by partition or worker"
        path={path`shuffles/${shuffle.id}/locations`}
        columns={LOCATION_COLUMNS}
        keyOf={({ range, epoch }) => `${range}/${epoch}`}
        empty="It has no location yet."
      />
    </>
  );
}
