import { groupBy } from '#common/collections';
import { ShoalError } from '#common/errors';
import type { Log } from '../events.ts';
import type { Decommissioner } from '../healing/decommissioner.ts';
import type { Placer } from '../placement/placer.ts';
import type { Locations } from '../shuffles/locations.ts';
import type { Catalog } from '../state/catalog.ts';
import { isWritten } from '../state/entities.ts';
import type { KnownWorker } from './known-worker.ts';
import type { WorkerTracker } from './worker-tracker.ts';

interface ExclusionParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly placer: Placer;
  readonly locations: Locations;
  readonly decommissioner: Decommissioner;
  readonly log: Log;
}

/** Keeps new data off a worker, which goes on serving what it holds. */
export class Exclusions {
  readonly #parts: ExclusionParts;

  constructor(parts: ExclusionParts) {
    this.#parts = parts;
  }

  /** Running shuffles leave it too, unless that would cost them a copy. */
  exclude(worker: KnownWorker): void {
    const { catalog, tracker, placer, locations, log } = this.#parts;
    if (tracker.marksOf(worker).excluded) return;
    tracker.mark(worker, { excluded: true });
    log.info({ worker: worker.id, address: worker.name }, 'worker excluded');
    const open = worker.stores
      .flatMap(({ id }) => catalog.copies.locationsOn(id))
      .filter(({ sealed, shuffle }) => !sealed && !isWritten(shuffle));
    for (const [{ shape }, some] of groupBy(open, ({ shuffle }) => shuffle))
      if (placer.beginFor(shape).workers >= shape.copies) locations.seal(some);
  }

  /** It also calls off a decommission. What has moved stays where it is. */
  include(worker: KnownWorker): void {
    const { catalog, tracker, decommissioner, log } = this.#parts;
    const { excluded, leaving } = tracker.marksOf(worker);
    if (!excluded && !leaving) return;
    if (decommissioner.isExiting(worker))
      throw new ShoalError('CONFLICT', `worker ${worker.name} has been told to exit: start it again`);
    tracker.mark(worker, { excluded: false, leaving: false, forced: false });
    // Like a worker that has just joined, it takes load from busy shuffles.
    worker.admittedAt = tracker.changedAt = catalog.stamp();
    log.info({ worker: worker.id, address: worker.name }, 'worker included');
  }
}
