import { sum } from '#common/collections';
import type { ClusterStatus, WorkerStatus } from '#common/protocol/messages';
import type { Decommissioner } from './healing/decommissioner.ts';
import type { Repairer } from './healing/repairer.ts';
import type { Risks } from './operating/risks.ts';
import type { Catalog } from './state/catalog.ts';
import { freeBytesOf } from './workers/disk-totals.ts';
import type { KnownWorker } from './workers/known-worker.ts';
import { workerFacts } from './workers/worker-facts.ts';
import type { WorkerTracker } from './workers/worker-tracker.ts';

interface WorkerParts {
  readonly tracker: WorkerTracker;
  readonly risks: Risks;
  readonly decommissioner: Decommissioner;
}

interface ClusterParts extends WorkerParts {
  readonly catalog: Catalog;
  readonly repairer: Repairer;
}

/** Given a user, it tells the risks of only that user's shuffles. */
export function clusterStatus(
  parts: ClusterParts,
  user?: string,
): Omit<ClusterStatus, 'masters' | 'applications'> {
  const { catalog, tracker, repairer, risks } = parts;
  const shuffles = [...catalog.shuffles.values()];
  return {
    cluster: catalog.state.cluster,
    workers: tracker.all().map((worker) => workerStatus(parts, worker)),
    shuffles: shuffles.length,
    locations: sum(shuffles, ({ locations }) => sum(locations, ({ length }) => length)),
    locationsShort: repairer.toRepair().length,
    risks: risks.count(
      shuffles.filter(({ application }) => user === undefined || application.record.user === user),
    ),
    freeBytes: freeBytesOf(tracker.all()),
  };
}

export function workerStatus(
  { tracker, risks, decommissioner }: WorkerParts,
  worker: KnownWorker,
): WorkerStatus {
  const status = workerFacts(tracker, worker);
  status.absenceCosts = risks.without(worker);
  if (status.leaving) status.blockedBy = decommissioner.blockedBy(worker);
  return status;
}
