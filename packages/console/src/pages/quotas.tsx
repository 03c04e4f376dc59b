import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { path, type QuotaStatus } from '../data/api.ts';
import { useOverview } from '../data/use-live.ts';
import { number } from '../format.ts';
import { MEASURES, QuotaForm, usageOf } from '../parts/quota.tsx';
import { Heading } from '../parts/small.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';

const COLUMNS: Column<QuotaStatus>[] = [
  { title: 'User', sort: 'quota.user', cell: ({ quota }) => quota!.user || '–' },
  { title: 'Application', sort: 'quota.application', cell: holderOf },
  ...MEASURES.map((measure) => ({
    title: measure.title,
    sort: measure.field,
    numeric: true,
    cell: (one: QuotaStatus) => usageOf(one, measure),
  })),
];

const CHANGE: Column<QuotaStatus> = {
  title: 'Limits',
  numeric: true,
  cell: (one, reload) => <QuotaForm status={one} done={reload} />,
};

function holderOf({ quota, applicationKey, applicationName, applications }: QuotaStatus): VNode | string {
  if (quota!.application === undefined) return 'All together';
  const running = applications > 0 ? `Each of this name: ${number(applications)} running` : 'None is running';
  return (
    <>
      <code>{quota!.application}</code>
      <div class="clipped quiet">
        {applicationKey ? <a href={path`#/applications/${applicationKey}`}>{applicationName}</a> : running}
      </div>
    </>
  );
}

export function QuotasPage(): VNode {
  const { admin } = useOverview();
  const [saves, setSaves] = useState(0);
  return (
    <>
      <Heading title="Quotas">
        <div class="actions">{admin && <QuotaForm done={() => setSaves(saves + 1)} />}</div>
      </Heading>
      <p class="quiet">
        A figure with no bar has no limit. A quota on a name holds for each application of that name on its
        own, and shows the one that uses most.
      </p>
      <PagedTable
        key={saves}
        name="quotas"
        columns={admin ? [...COLUMNS, CHANGE] : COLUMNS}
        keyOf={({ quota }) => JSON.stringify([quota!.user, quota!.application])}
        empty="No application is running, and no quota is set."
      />
    </>
  );
}
