import type { VNode } from 'preact';
import { path, request, type StoreReport, type Vitals, type WorkerStatus } from '../data/api.ts';
import { useOverview } from '../data/use-live.ts';
import { useResource } from '../data/use-resource.ts';
import { addressOf, bytes, number, percent, rate, sentence } from '../format.ts';
import { Action } from '../parts/action.tsx';
import { Badge, Facts, Heading, Loaded, Usage } from '../parts/small.tsx';
import { type Column, PagedTable, Table } from '../parts/table.tsx';

function vital(
  title: string,
  field: Exclude<keyof Vitals, 'version'>,
  format: (amount: number) => string,
): Column<WorkerStatus> {
  return {
    title,
    sort: `vitals.${field}`,
    numeric: true,
    cell: ({ vitals }) => (vitals ? format(vitals[field]) : '–'),
  };
}

const COLUMNS: Column<WorkerStatus>[] = [
  { title: 'Worker', sort: 'host', cell: (one) => <a href={path`#/workers/${one.id}`}>{addressOf(one)}</a> },
  { title: 'State', sort: 'state', cell: stateOf },
  { title: 'Directories', cell: ({ stores, vitals }) => (vitals ? healthOf(stores) : '–') },
  vital('CPU', 'cpuCores', percent),
  vital('Memory', 'memoryBytes', bytes),
  vital('In', 'receivedRate', rate),
  vital('Out', 'sentRate', rate),
  { title: 'Slots', sort: 'slotsUsed', numeric: true, cell: ({ slotsUsed }) => number(slotsUsed) },
  { title: 'On disk', sort: 'storedBytes', numeric: true, cell: ({ storedBytes }) => bytes(storedBytes) },
  { title: 'Rack', sort: 'rack', cell: ({ rack }) => rack || '–' },
];

const DIRECTORY_COLUMNS: Column<StoreReport>[] = [
  { title: 'Directory', cell: (one) => one.path },
  { title: 'Kind', cell: ({ kind }) => kind || '–' },
  {
    title: 'Health',
    cell: ({ health, problem }) => (
      <>
        <Badge state={health} /> {problem}
      </>
    ),
  },
  {
    title: 'Disk',
    cell: (one) => <Usage used={one.storedBytes} limit={one.storedBytes + one.freeBytes} format={bytes} />,
  },
  {
    title: 'Capacity',
    numeric: true,
    cell: ({ capacityBytes }) => (capacityBytes ? bytes(capacityBytes) : '–'),
  },
  { title: 'Write speed', numeric: true, cell: ({ writeSpeed }) => (writeSpeed ? rate(writeSpeed) : '–') },
  { title: 'Pool', cell: (one) => <Usage used={one.poolUsedBytes} limit={one.poolBytes} format={bytes} /> },
];

function badgeOf({ state, absenceCosts }: WorkerStatus): VNode {
  return <Badge state={state === 'lost' && absenceCosts === 'nothing' ? 'lost, not needed' : state} />;
}

function stateOf(worker: WorkerStatus): VNode {
  const { leaving, copies, blockedBy } = worker;
  return (
    <>
      {badgeOf(worker)}
      {leaving && (
        <div class="quiet" title={blockedBy}>
          Leaving, copies left: {number(copies)}
          {blockedBy && ', blocked'}
        </div>
      )}
    </>
  );
}

function hasLeft({ state }: WorkerStatus): boolean {
  return state === 'decommissioned' || state === 'forgotten';
}

function noticeOf(worker: WorkerStatus): [tone: string, text: string] | undefined {
  const { state, leaving, copies, blockedBy, absenceCosts } = worker;
  if (hasLeft(worker)) return ['good', `it is ${state}, and no longer part of the cluster`];
  const progress = `it is being decommissioned. Copies left to move: ${number(copies)}`;
  if (leaving) return blockedBy ? ['warn', `${progress}. Blocked: ${blockedBy}`] : ['plain', progress];
  if (absenceCosts === 'data') return ['bad', 'some data cannot be read without it'];
  if (absenceCosts === 'copies') return ['warn', 'some data is down to one copy without it'];
  return state === 'lost' ? ['good', 'no data depends on it any more, so it can be forgotten'] : undefined;
}

function WorkerNotice({ worker }: { worker: WorkerStatus }): VNode | null {
  const [tone, text] = noticeOf(worker) ?? [];
  return text ? (
    <p class={`notice ${tone}`} role="status">
      {sentence(text)}.
    </p>
  ) : null;
}

function healthOf(stores: readonly StoreReport[]): VNode[] {
  return [...new Set(stores.map(({ health }) => health))].map((state) => (
    <span key={state}>
      {stores.filter(({ health }) => health === state).length} <Badge state={state} />{' '}
    </span>
  ));
}

export function WorkersPage(): VNode {
  return (
    <>
      <Heading title="Workers" />
      <PagedTable
        name="workers"
        hint="Search by host, host:port, rack or state"
        columns={COLUMNS}
        keyOf={({ id }) => id}
        firstOrder={{ sort: 'host', descending: false }}
        empty={
          <>
            No worker has registered. Start one with <code>sbin/start-worker.sh</code>.
          </>
        }
      />
    </>
  );
}

export function WorkerPage({ id }: { id: string }): VNode {
  const worker = useResource<WorkerStatus>(path`workers/${id}`);
  const { admin } = useOverview();
  return (
    <>
      <Heading title={`Worker ${worker.value ? addressOf(worker.value) : id}`}>
        {worker.value && badgeOf(worker.value)}
        {worker.value && admin && !hasLeft(worker.value) && (
          <WorkerActions worker={worker.value} done={worker.reload} />
        )}
      </Heading>
      <Loaded of={worker}>
        {(one) =>
          hasLeft(one) ? (
            <WorkerNotice worker={one} />
          ) : (
            <>
              <WorkerNotice worker={one} />
              <Facts facts={factsOf(one)} />
              <h2>Directories{!one.vitals && ', as last reported'}</h2>
              <Table
                name="directories"
                columns={DIRECTORY_COLUMNS}
                items={one.stores}
                keyOf={(store) => store.id}
              />
              <p class="quiet">
                {[
                  `Id ${one.id}`,
                  one.vitals && `version ${one.vitals.version}`,
                  one.rack && `rack ${one.rack}`,
                  one.tags[0] && `tags ${one.tags.join(' ')}`,
                ]
                  .filter(Boolean)
                  .join(', ')}
                . {admin && <a href={path`#/settings/${one.id}`}>Its settings</a>}
              </p>
            </>
          )
        }
      </Loaded>
    </>
  );
}

function factsOf({ vitals, slots, slotsUsed, copies }: WorkerStatus): Record<string, string | VNode> {
  return {
    ...(vitals && {
      CPU: percent(vitals.cpuCores),
      'Busiest thread': percent(vitals.busy),
      Memory: bytes(vitals.memoryBytes),
      'Pushes waiting for room': vitals.waitingPushes.toFixed(1),
      'Network in': rate(vitals.receivedRate),
      'Network out': rate(vitals.sentRate),
    }),
    Slots: <Usage used={slotsUsed} limit={slots} calm />,
    Copies: number(copies),
  };
}

function WorkerActions({ worker, done }: { worker: WorkerStatus; done: () => void }): VNode {
  const action = (
    verb: string,
  ): { label: string; subject: string; run: () => Promise<unknown>; done: () => void } => ({
    label: verb,
    subject: addressOf(worker),
    run: () => request(path`workers/${worker.id}/${verb.toLowerCase()}`, 'POST'),
    done,
  });
  const force = (): Promise<unknown> =>
    request(path`workers/${worker.id}/decommission`, 'POST', { force: true });
  const forget = (fields: FormData): Promise<unknown> =>
    request(path`workers/${worker.id}/forget`, 'POST', { force: fields.has('force') });
  const { leaving } = worker;
  return (
    <div class="actions">
      {worker.state === 'lost' && (
        <Action {...action('Forget')} run={forget} danger={worker.absenceCosts === 'data'}>
          <p>It goes from the list. If it starts again, it joins as before.</p>
          <label class="check">
            <input type="checkbox" name="force" /> Even if it holds the only copy of some data
          </label>
        </Action>
      )}
      {worker.excluded || leaving ? (
        <Action {...action('Include')}>
          It takes new data again{leaving && ', and its decommission is called off'}.
        </Action>
      ) : (
        <Action {...action('Exclude')}>
          It gets no new data, and still serves what it holds. Running shuffles go on elsewhere.
        </Action>
      )}
      {leaving ? (
        <Action {...action('Force')} run={force} danger>
          A decommission waits while it would leave some data with one copy. This lets the worker go anyway.
        </Action>
      ) : (
        <Action {...action('Decommission')} danger>
          Its {number(worker.copies)} copies move to other workers while jobs run, and then its process exits.
        </Action>
      )}
    </div>
  );
}
