import { sum } from '#common/collections';
import type { ClusterStatus, WorkerStatus } from '#common/protocol/messages';
import type { Repairer } from './healing/repairer.ts';
import type { Catalog } from './state/catalog.ts';
import type { KnownWorker, WORKER_STATES } from './workers/known-worker.ts';
import type { WorkerTracker } from './workers/worker-tracker.ts';

export function clusterStatus(
  catalog: Catalog,
  tracker: WorkerTracker,
  repairer: Repairer,
): Omit<ClusterStatus, 'masters' | 'applications'> {
  return {
    cluster: catalog.state.cluster,
    workers: tracker.all().map((worker) => workerStatus(tracker, worker)),
    shuffles: catalog.shuffles.size,
    locations: sum(catalog.shuffles.values(), ({ locations }) => sum(locations, ({ length }) => length)),
    locationsShort: repairer.toRepair().length,
  };
}

export function workerStatus(tracker: WorkerTracker, worker: KnownWorker): WorkerStatus {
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
