import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { type MasterStatus, path, type Problem } from '../data/api.ts';
import { LiveContext, useOverview } from '../data/use-live.ts';
import { bytes, number, rate } from '../format.ts';
import { Chart } from '../parts/chart.tsx';
import { RiskTotals } from '../parts/risk.tsx';
import { Badge, Facts, Heading } from '../parts/small.tsx';
import { type Column, Table } from '../parts/table.tsx';

const PROBLEMS_SHOWN = 8;

const MASTER_COLUMNS: Column<MasterStatus>[] = [
  { title: 'Master', cell: ({ node }) => node },
  { title: 'Address', cell: ({ address }) => address },
  { title: 'Role', cell: ({ role }) => <Badge state={role} /> },
];

export function OverviewPage(): VNode {
  const { history } = useContext(LiveContext);
  const {
    now,
    masters,
    workers,
    activeWorkers,
    applications,
    shuffles,
    problems,
    problemCount,
    risks,
    remoteBytes,
  } = useOverview();
  const { poolBytes, storedBytes, freeBytes, slots } = now!;
  const facts = {
    'Active workers': (
      <a href="#/workers">
        {number(activeWorkers)} of {number(workers)}
      </a>
    ),
    Applications: <a href="#/applications">{number(applications)}</a>,
    Shuffles: <a href="#/shuffles">{number(shuffles)}</a>,
    'On disk': bytes(storedBytes),
    ...(remoteBytes > 0 && { 'In the object store': bytes(remoteBytes) }),
  };
  return (
    <>
      <Heading title="Overview" />
      <section aria-label="Health" aria-live="polite">
        {risks && <RiskTotals risks={risks} />}
        {problemCount === 0 && <p class="notice good">Nothing is unhealthy.</p>}
        {problems.slice(0, PROBLEMS_SHOWN).map(problemLine)}
        {problemCount > PROBLEMS_SHOWN && (
          <p>
            And {number(problemCount - PROBLEMS_SHOWN)} more: see the <a href="#/shuffles">shuffles</a> and
            the <a href="#/workers">workers</a>.
          </p>
        )}
      </section>
      <Facts facts={facts} />
      <div class="charts">
        <Chart
          title="Throughput"
          history={history}
          format={rate}
          series={{ push: 'pushRate', fetch: 'fetchRate', flush: 'flushRate' }}
        />
        <Chart
          title="Pool"
          history={history}
          format={bytes}
          series={{ used: 'poolUsedBytes' }}
          capacity={poolBytes}
        />
        <Chart
          title="Disk"
          history={history}
          format={bytes}
          series={{ stored: 'storedBytes' }}
          capacity={storedBytes + freeBytes}
        />
        <Chart
          title="Slots"
          history={history}
          format={number}
          series={{ used: 'slotsUsed' }}
          capacity={slots}
        />
      </div>
      {masters.length > 0 && (
        <Table name="masters" columns={MASTER_COLUMNS} items={masters} keyOf={({ node }) => node} />
      )}
    </>
  );
}

function problemLine({ severity, message, worker, shuffle }: Problem): VNode {
  const link = worker ? path`#/workers/${worker}` : shuffle && path`#/shuffles/${shuffle}`;
  return (
    <p key={worker + shuffle + message} class={`notice ${severity === 'critical' ? 'bad' : 'warn'}`}>
      <Badge state={severity} /> {link ? <a href={link}>{message}</a> : message}
    </p>
  );
}
