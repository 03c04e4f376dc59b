import { sum } from '#common/collections';
import type { WorkerStatus } from '#common/protocol/messages';
import type { KnownWorker, WORKER_STATES } from './known-worker.ts';
import type { WorkerTracker } from './worker-tracker.ts';

/** Describes a worker, but for what only the repairs of its data can tell. */
export function workerFacts(tracker: WorkerTracker, worker: KnownWorker): WorkerStatus {
  const { host, pushPort, fetchPort, slotsPerStore, maxSlots, rack, tags } = worker.registration;
  const healthy = worker.stores.filter(({ health }) => health === 'healthy').length;
  const { excluded, httpPort } = tracker.marksOf(worker);
  return {
    id: worker.id,
    host,
    pushPort,
    fetchPort,
    httpPort,
    rack,
    tags,
    excluded,
    leaving: tracker.isLeaving(worker),
    blockedBy: '',
    absenceCosts: 'nothing',
    state: stateOf(tracker, worker),
    slots: maxSlots || healthy * slotsPerStore,
    slotsUsed: tracker.slotsUsedOn(worker),
    copies: tracker.copiesOn(worker),
    stores: worker.stores,
    storedBytes: sum(worker.stores, ({ storedBytes }) => storedBytes),
    vitals: worker.session ? worker.vitals : null,
  };
}

export function stateOf(tracker: WorkerTracker, worker: KnownWorker): (typeof WORKER_STATES)[number] {
  if (worker.lost) return 'lost';
  if (!worker.session) return 'unreachable';
  if (worker.departure === 'STOPPING') return 'stopping';
  if (tracker.isLeaving(worker)) return 'decommissioning';
  return tracker.marksOf(worker).excluded ? 'excluded' : 'active';
}
