import { sum } from '#common/collections';
import type { ClusterStatus, WorkerStatus } from '#common/protocol/messages';
import type { Repairer } from './healing/repairer.ts';
import type { Catalog } from './state/catalog.ts';
import type { KnownWorker } from './workers/known-worker.ts';
import type { WorkerRegistry } from './workers/worker-registry.ts';

export const WORKER_STATES = ['active', 'excluded', 'decommissioning', 'unreachable', 'lost'] as const;

export function clusterStatus(
  catalog: Catalog,
  registry: WorkerRegistry,
  repairer: Repairer,
): Omit<ClusterStatus, 'masters' | 'applications'> {
  return {
    cluster: catalog.state.cluster,
    workers: registry.all().map((worker) => workerStatus(registry, worker)),
    shuffles: catalog.shuffles.size,
    locations: sum(catalog.shuffles.values(), ({ locations }) => sum(locations, ({ length }) => length)),
    locationsShort: repairer.needy().length,
  };
}

export function workerStatus(registry: WorkerRegistry, worker: KnownWorker): WorkerStatus {
  const { host, pushPort, fetchPort, slotsPerStore, maxSlots, rack, tags } = worker.registration;
  const healthy = worker.stores.filter(({ health }) => health === 'healthy').length;
  const { excluded, httpPort } = registry.marksOf(worker);
  return {
    ...{ id: worker.id, host, pushPort, fetchPort, httpPort, rack, tags, excluded },
    state: stateOf(registry, worker),
    slots: maxSlots || healthy * slotsPerStore,
    slotsUsed: registry.slotsUsedOn(worker),
    copies: registry.copiesOn(worker),
    stores: worker.stores,
    storedBytes: sum(worker.stores, ({ storedBytes }) => storedBytes),
    vitals: worker.session ? worker.vitals : null,
  };
}

export function stateOf(registry: WorkerRegistry, worker: KnownWorker): (typeof WORKER_STATES)[number] {
  if (worker.lost) return 'lost';
  if (!worker.session) return 'unreachable';
  const { leaving, excluded } = registry.marksOf(worker);
  return leaving ? 'decommissioning' : excluded ? 'excluded' : 'active';
}
