import './history.css';
import type { VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { describeDuration } from '#common/protocol/times';
import { type JobSummary, path } from '../data/api.ts';
import { LiveContext } from '../data/use-live.ts';
import { bytes, number } from '../format.ts';
import { Badge, Heading, TwoLines } from '../parts/small.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';
import { moment } from './events.tsx';

type Filters = Record<'user' | 'from' | 'to', string>;

const COLUMNS: Column<JobSummary>[] = [
  {
    title: 'Application',
    cell: ({ key, name }) => (
      <div class="clipped" title={name}>
        <a href={path`#/history/${key}`}>{name}</a>
      </div>
    ),
  },
  { title: 'User', cell: ({ user }) => user || '–' },
  { title: 'In its engine', cell: ({ origin }) => <TwoLines first={origin?.id} second={origin?.engine} /> },
  { title: 'State', cell: ({ state }) => <Badge state={state} /> },
  { title: 'Ended', sort: 'endedMs', cell: ({ endedMs }) => moment(endedMs) },
  {
    title: 'Took',
    sort: 'durationMs',
    numeric: true,
    cell: ({ durationMs }) => describeDuration(durationMs),
  },
  { title: 'Shuffles', sort: 'shuffles', numeric: true, cell: ({ shuffles }) => number(shuffles) },
  { title: 'Shuffled', sort: 'figures.bytes', numeric: true, cell: ({ figures }) => bytes(figures!.bytes) },
  { title: 'What slowed it', cell: ({ cause }) => <div class="cause">{cause || '–'}</div> },
];

/** It outlasts the page, so that Back from a job finds the list as it was. */
let lastFilters: Filters = { user: '', from: '', to: '' };

export function HistoryPage(): VNode {
  const { overview } = useContext(LiveContext);
  const [filters, setFilters] = useState(lastFilters);
  const field = (name: keyof Filters, label: string): VNode => (
    <label>
      {label}
      <input
        {...(name === 'user' ? { type: 'text' } : { type: 'datetime-local' })}
        value={filters[name]}
        onInput={({ currentTarget }) =>
          setFilters((lastFilters = { ...filters, [name]: currentTarget.value }))
        }
      />
    </label>
  );
  const user = overview?.admin ? filters.user.trim() : '';
  const [from, to] = [timeOf(filters.from), timeOf(filters.to)];
  return (
    <>
      <Heading title="History" />
      <div class="filters">
        {overview?.admin && overview.user && field('user', 'Tenant')}
        {field('from', 'From')}
        {field('to', 'To')}
      </div>
      <PagedTable
        name="jobs"
        path="history"
        filter={{ user, from, to }}
        columns={COLUMNS}
        keyOf={({ key }) => key}
        empty={
          user || from || to ? 'No finished application matches.' : 'No application has finished lately.'
        }
      />
    </>
  );
}

/** The field's time is in the browser's zone. A year that is half typed counts as none. */
function timeOf(typed: string): string {
  const time = new Date(typed);
  return time.getFullYear() >= 1970 && time.getFullYear() < 9999 ? time.toISOString() : '';
}
