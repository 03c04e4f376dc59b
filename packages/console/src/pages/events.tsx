import type { VNode } from 'preact';
import { type Event, path } from '../data/api.ts';
import { Badge, Heading } from '../parts/small.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';

const COLUMNS: Column<Event>[] = [
  { title: 'Time', sort: 'timeMs', cell: ({ timeMs }) => new Date(timeMs).toLocaleString() },
  { title: 'Level', sort: 'level', cell: ({ level }) => <Badge state={level} /> },
  { title: 'About', cell: subjectOf },
  { title: 'Event', cell: ({ message }) => message },
];

function subjectOf({ worker, address, shuffle, application }: Event): VNode | string {
  if (worker) return <a href={path`#/workers/${worker}`}>{address}</a>;
  return shuffle ? <a href={path`#/shuffles/${shuffle}`}>{shuffle}</a> : application || '–';
}

export function EventsPage(): VNode {
  return (
    <>
      <Heading title="Events" />
      <PagedTable
        name="events"
        columns={COLUMNS}
        keyOf={(_, index) => String(index)}
        empty="Nothing has happened since this master began to lead."
      />
    </>
  );
}
