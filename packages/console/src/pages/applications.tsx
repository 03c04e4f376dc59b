import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { type ApplicationStatus, type Fallbacks, type JobReport, path, request } from '../data/api.ts';
import { type Resource, useResource } from '../data/use-resource.ts';
import { bytes, number } from '../format.ts';
import { Action } from '../parts/action.tsx';
import { ApplicationQuota } from '../parts/quota.tsx';
import { Heading, Loaded, Origin, TwoLines, Usage } from '../parts/small.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';
import { FinishedJobFacts, JobHistory, originTexts } from './job.tsx';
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
  {
    title: 'In its engine',
    sort: 'origin.id',
    cell: ({ origin }) => (
      <TwoLines first={origin?.id} second={[origin?.engine, origin?.user].filter(Boolean).join(' · ')} />
    ),
  },
  ...USAGE,
  {
    title: 'Fall-backs',
    sort: 'fallbackCount',
    numeric: true,
    cell: ({ fallbackCount }) =>
      fallbackCount > 0 ? <span class="badge warn">{number(fallbackCount)}</span> : 0,
  },
];

const FALLBACK_CAUSES: Record<keyof Fallbacks, string> = {
  unreachable: 'Shoal was unreachable',
  noCapacity: 'Shoal had no capacity',
  overLimit: 'a quota or limit was reached',
};

function FallbackNotices({ fallbacks }: { fallbacks: Fallbacks }): VNode {
  const causes = (Object.keys(FALLBACK_CAUSES) as (keyof Fallbacks)[]).filter(
    (cause) => fallbacks[cause] > 0,
  );
  return (
    <>
      {causes.map((cause) => (
        <p key={cause} class="notice warn">
          Shuffles that fell back to the engine’s own because {FALLBACK_CAUSES[cause]}:{' '}
          {number(fallbacks[cause])}.
        </p>
      ))}
    </>
  );
}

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

/** One address serves while the job runs and after it, so a link from its log keeps working. */
export function ApplicationPage({ id }: { id: string }): VNode {
  const past = useResource<JobReport>(path`history/${id}`);
  const report = past.value;
  if (!report?.job!.endedMs) return <RunningApplication id={id} past={past} />;
  const { name, fallbacks } = report.job;
  return (
    <>
      <Heading title={`Application ${name}`} />
      {fallbacks && <FallbackNotices fallbacks={fallbacks} />}
      <FinishedJobFacts report={report} />
      <JobHistory report={report} />
    </>
  );
}

function RunningApplication({ id, past }: { id: string; past: Resource<JobReport> }): VNode {
  const application = useResource<ApplicationStatus>(path`applications/${id}`);
  const name = application.value?.name;
  // That it is gone is no error until the history, too, does not have it.
  const isGone = application.error?.code === 'NOT_FOUND';
  const shown = isGone ? { reload: past.reload, error: past.error } : application;
  useEffect(() => {
    if (isGone) past.reload();
  }, [isGone]);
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
      <Loaded of={shown}>
        {(one) => (
          <>
            {one.fallbacks && <FallbackNotices fallbacks={one.fallbacks} />}
            <Origin texts={{ User: one.user, ...originTexts(one.origin) }} />
            <ApplicationQuota id={id} />
            <h2>Shuffles</h2>
            <ShuffleTable filter={{ application: id }} />
            {past.value && <JobHistory report={past.value} />}
          </>
        )}
      </Loaded>
    </>
  );
}
