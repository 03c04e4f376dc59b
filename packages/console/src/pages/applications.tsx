import type { VNode } from 'preact';
import { type ApplicationStatus, path, type QuotaStatus, request } from '../data/api.ts';
import { useResource } from '../data/use-resource.ts';
import { bytes } from '../format.ts';
import { Action } from '../parts/action.tsx';
import { Facts, Heading, Loaded, Usage } from '../parts/small.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';
import { ShuffleTable } from './shuffles.tsx';

const USAGE: Column<ApplicationStatus>[] = [
  {
    title: 'Stored',
    sort: 'storedBytes',
    numeric: true,
    cell: (one) => <Usage used={one.storedBytes} limit={one.limits?.bytes} format={bytes} />,
  },
  {
    title: 'Shuffles',
    sort: 'shuffles',
    numeric: true,
    cell: (one) => <Usage used={one.shuffles} limit={one.limits?.shuffles} />,
  },
  {
    title: 'Slots',
    sort: 'slots',
    numeric: true,
    cell: (one) => <Usage used={one.slots} limit={one.limits?.slots} />,
  },
];

const COLUMNS: Column<ApplicationStatus>[] = [
  {
    title: 'Application',
    sort: 'name',
    cell: ({ key, name }) => <a href={path`#/applications/${key}`}>{name}</a>,
  },
  { title: 'Id', sort: 'id', cell: ({ id }) => <code>{id}</code> },
  { title: 'User', sort: 'user', cell: ({ user }) => user || '–' },
  ...USAGE,
];

const QUOTA_COLUMNS: Column<QuotaStatus>[] = [
  { title: 'User', sort: 'quota.user', cell: ({ quota }) => quota!.user || '–' },
  {
    title: 'Application',
    cell: ({ quota }) => (quota!.application ? <code>{quota!.application}</code> : 'All together'),
  },
  {
    title: 'Stored',
    sort: 'bytes',
    numeric: true,
    cell: (one) => <Usage used={one.bytes} limit={one.quota!.limits?.bytes} format={bytes} />,
  },
  {
    title: 'Shuffles',
    sort: 'shuffles',
    numeric: true,
    cell: (one) => <Usage used={one.shuffles} limit={one.quota!.limits?.shuffles} />,
  },
  {
    title: 'Slots',
    sort: 'slots',
    numeric: true,
    cell: (one) => <Usage used={one.slots} limit={one.quota!.limits?.slots} />,
  },
];

export function ApplicationsPage(): VNode {
  return (
    <>
      <Heading title="Applications" />
      <PagedTable
        name="applications"
        columns={COLUMNS}
        keyOf={({ key }) => key}
        empty="No application is running. One appears when a job connects."
      />
    </>
  );
}

export function QuotasPage(): VNode {
  return (
    <>
      <Heading title="Quotas" />
      <p class="quiet">
        A figure with no bar has no limit. Set one with <code>shoal quota</code>.
      </p>
      <PagedTable
        name="quotas"
        columns={QUOTA_COLUMNS}
        keyOf={({ quota }) => JSON.stringify([quota!.user, quota!.application])}
        empty="No application is running, and no quota is set."
      />
    </>
  );
}

export function ApplicationPage({ id }: { id: string }): VNode {
  const application = useResource<ApplicationStatus>(path`applications/${id}`);
  const name = application.value?.name;
  return (
    <>
      <Heading title={`Application ${name ?? id}`}>
        {name && (
          <div class="actions">
            <Action
              label="Remove"
              subject={name}
              danger
              run={() => request(path`applications/${id}`, 'DELETE')}
              done={() => (location.hash = '#/applications')}
            >
              All its shuffles are deleted for good, and its job fails.
            </Action>
          </div>
        )}
      </Heading>
      <Loaded of={application}>
        {(one) => (
          <>
            <Facts
              facts={{
                ...Object.fromEntries(USAGE.map(({ title, cell }) => [title, cell(one, application.reload)])),
                User: one.user || '–',
              }}
            />
            <h2>Shuffles</h2>
            <ShuffleTable filter={{ application: id }} />
          </>
        )}
      </Loaded>
    </>
  );
}
