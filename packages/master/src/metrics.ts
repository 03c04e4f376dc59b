import type { Counter } from 'prom-client';
import { sum } from '#common/collections';
import { hasCode } from '#common/errors';
import type { Meter, Stopwatch } from '#common/metrics';
import { FALLBACK_CAUSES } from '#common/protocol/fallbacks';
import type { ClusterStatus, WorkerStatus } from '#common/protocol/messages';
import type { WantedWorkers } from './placement/wanted-workers.ts';
import { WORKER_STATES } from './workers/known-worker.ts';

const REFUSALS = ['UNAUTHENTICATED', 'PERMISSION_DENIED', 'LIMIT_EXCEEDED'];

export interface MasterMetrics {
  readonly calls: Stopwatch<'method'>;
  /** Counts a call's error, if it is a refusal. */
  readonly refused: (error: unknown) => void;
  readonly commits: Counter<'outcome'>;
  readonly fallbacks: Counter<'cause'>;
  readonly revives: Counter;
  readonly createdShort: Counter;
  readonly repairs: Counter<'outcome'>;
  readonly lostMaps: Counter;
}

/** Every master has these, also one that follows. */
export function gaugeLeadership(
  meter: Meter,
  role: { leads: () => boolean; hasLeader: () => boolean },
): void {
  meter.gauge('leader', 'Whether this master leads. A single master does.', () => Number(role.leads()));
  meter.gauge('has_leader', 'Whether this master leads, or knows which does.', () =>
    Number(role.hasLeader()),
  );
}

export function masterMetrics(
  meter: Meter,
  readStatus: () => ClusterStatus,
  wantedWorkers: WantedWorkers,
): MasterMetrics {
  // One scrape reads all gauges in the same tick, and they share one walk of the state.
  let snapshot: ClusterStatus | undefined;
  const status = (): ClusterStatus => {
    if (!snapshot) queueMicrotask(() => (snapshot = undefined));
    return (snapshot ??= readStatus());
  };
  const inState = (wanted: string): WorkerStatus[] =>
    status().workers.filter(({ state }) => state === wanted);

  meter.gauge(
    'workers',
    'Workers, by state.',
    () => WORKER_STATES.map((state) => [{ state }, inState(state).length]),
    ['state'],
  );
  meter.gauge(
    'workers_missed',
    'Lost workers without which some data lacks a copy, or cannot be read.',
    () => inState('lost').filter(({ absenceCosts }) => absenceCosts !== 'nothing').length,
  );
  meter.gauge(
    'free_bytes',
    'Room on the reachable workers, with each file system counted once.',
    () => status().freeBytes,
  );
  meter.gauge('workers_wanted', 'How many workers the load calls for, for an autoscaler.', () =>
    wantedWorkers.count(status()),
  );
  meter.gauge('slots', 'Slots of the active workers.', () => sum(inState('active'), ({ slots }) => slots));
  meter.gauge('slots_used', 'Copies of partitions that are still being written.', () =>
    sum(status().workers, ({ slotsUsed }) => slotsUsed),
  );
  meter.gauge('applications', 'Live applications.', () => status().applications.length);
  meter.gauge('shuffles', 'Live shuffles.', () => status().shuffles);
  meter.gauge(
    'shuffles_at_risk',
    'Live shuffles that are down to one copy, unreadable or lost.',
    () => {
      const { oneCopy, unreadable, lost } = status().risks!;
      return Object.entries({ 'one-copy': oneCopy, unreadable, lost }).map(([state, count]) => [
        { state },
        count,
      ]);
    },
    ['state'],
  );
  meter.gauge('locations', 'Locations of live shuffles.', () => status().locations);
  meter.gauge(
    'locations_short',
    'Locations with too few complete, reachable copies.',
    () => status().locationsShort,
  );
  const refusals = meter.counter(
    'refusals_total',
    'Calls refused for their credential, or by a quota or limit.',
    ['code'],
  );
  const commits = meter.counter('commits_total', 'Commits, by whether they won.', ['outcome']);
  const repairs = meter.counter('repairs_total', 'Repairs and moves of locations, by outcome.', ['outcome']);
  const fallbacks = meter.counter(
    'fallbacks_total',
    "Shuffles that fell back to their engine's own, as clients report them.",
    ['cause'],
  );
  // Prometheus sees no increase in a series that begins with its first event.
  for (const code of REFUSALS) refusals.inc({ code: code.toLowerCase() }, 0);
  for (const outcome of ['won', 'lost']) commits.inc({ outcome }, 0);
  for (const outcome of ['done', 'retried']) repairs.inc({ outcome }, 0);
  for (const { label } of FALLBACK_CAUSES) fallbacks.inc({ cause: label }, 0);
  return {
    commits,
    fallbacks,
    repairs,
    refused(error) {
      const code = REFUSALS.find((one) => hasCode(error, one));
      if (code) refusals.inc({ code: code.toLowerCase() });
    },
    calls: meter.stopwatch('call_seconds', 'Time to answer a call.', ['method']),
    revives: meter.counter('revives_total', 'Locations made to follow one that failed or filled up.'),
    createdShort: meter.counter(
      'locations_created_short_total',
      'Locations made with one copy in place of two.',
    ),
    lostMaps: meter.counter('maps_lost_total', "Winners that were declared lost, an engine's own too."),
  };
}
