import type { VNode } from 'preact';
import { type Act, type Event, path } from '../data/api.ts';
import { Badge, Heading } from '../parts/small.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';

export const EVENT_COLUMNS: Column<Event>[] = [
  { title: 'Time', sort: 'timeMs', cell: ({ timeMs }) => moment(timeMs) },
  { title: 'Level', sort: 'level', cell: ({ level }) => <Badge state={level} /> },
  { title: 'About', cell: subjectOf },
  { title: 'Event', cell: ({ message }) => message },
];

export const ACT_COLUMNS: Column<Act>[] = [
  { title: 'Time', sort: 'timeMs', cell: ({ timeMs }) => moment(timeMs) },
  { title: 'Who', sort: 'user', cell: ({ user }) => user || '–' },
  { title: 'Act', sort: 'action', cell: ({ action }) => action },
  { title: 'Request', cell: ({ request }) => <code class="cause">{request}</code> },
  { title: 'Outcome', cell: ({ failure }) => (failure ? `failed: ${failure}` : 'done') },
];

export function moment(timeMs: number): string {
  return new Date(timeMs).toLocaleString();
}

/** A job's page outlasts its shuffles, so an event leads there. */
function subjectOf({ worker, address, shuffle, application, applicationKey }: Event): VNode | string {
  if (worker) return <a href={path`#/workers/${worker}`}>{address}</a>;
  const name = shuffle || application || '–';
  return applicationKey ? <a href={path`#/applications/${applicationKey}`}>{name}</a> : name;
}

export function EventsPage(): VNode {
  const keyOf = (_: unknown, index: number): string => String(index);
  return (
    <>
      <Heading title="Events" />
      <PagedTable name="events" columns={EVENT_COLUMNS} keyOf={keyOf} empty="Nothing has happened lately." />
      <h2>Administrative acts</h2>
      <PagedTable
        name="acts"
        columns={ACT_COLUMNS}
        keyOf={keyOf}
        empty="No admin has changed anything lately."
      />
    </>
  );
}
