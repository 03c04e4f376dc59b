import { ShoalError } from '#common/errors';
import type { DecommissionReplyInit, DecommissionRequest } from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import type { Log } from '../events.ts';
import type { Catalog } from '../state/catalog.ts';
import type { TierHealth } from '../tier/tier-health.ts';
import { findWorker } from '../workers/find-worker.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import type { Repairer } from './repairer.ts';

/** How many departures are remembered, for callers who are still asking about them. */
const REMEMBERED = 1000;

interface DecommissionerParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly repairer: Repairer;
  readonly tier: TierHealth;
  readonly log: Log;
}

/** Marks workers as leaving, which has the repairer move their copies, and lets them exit once they hold none. */
export class Decommissioner {
  readonly #parts: DecommissionerParts;
  readonly #exiting = new Set<KnownWorker>();
  #departed: string[] = [];

  constructor(parts: DecommissionerParts) {
    this.#parts = parts;
  }

  request({ worker: name, onlyAsking, force }: DecommissionRequest): DecommissionReplyInit {
    const { catalog, tracker, repairer, log } = this.#parts;
    if (!tracker.get(name) && this.#departed.includes(name)) return { worker: name, done: true };
    const worker = findWorker(tracker, name);
    const copiesLeft = tracker.copiesOn(worker);
    if (!tracker.marksOf(worker).leaving) {
      if (onlyAsking) throw new ShoalError('CONFLICT', `the decommission of ${worker.name} was called off`);
      const others = tracker
        .all()
        .filter((other) => other !== worker && !other.lost && !tracker.isLeaving(other))
        .filter((other) => !tracker.marksOf(other).excluded);
      if (copiesLeft > 0 && others.length === 0 && !this.#parts.tier.on) {
        throw new ShoalError(
          'NO_CAPACITY',
          `no other worker can take the data of ${worker.name}: start one first`,
        );
      }
      tracker.mark(worker, { leaving: true });
      log.info({ worker: worker.id, address: worker.name, copies: copiesLeft }, 'decommissioning a worker');
    }
    if (force && !tracker.marksOf(worker).forced) tracker.mark(worker, { forced: true });
    const reasons = worker.stores.flatMap(({ id }) =>
      catalog.copies.locationsOn(id).flatMap((location) => repairer.blockedBy(location) ?? []),
    );
    return {
      worker: worker.id,
      copiesLeft,
      blockedBy: worker.session ? reasons[0] : 'the worker is unreachable',
    };
  }

  /** It has been told to exit, which cannot be taken back. */
  isExiting(worker: KnownWorker): boolean {
    return this.#exiting.has(worker);
  }

  tick(): void {
    const { tracker } = this.#parts;
    for (const worker of tracker.all()) {
      if (!tracker.isLeaving(worker) || tracker.copiesOn(worker) > 0 || this.#exiting.has(worker)) continue;
      if (worker.lost) this.#depart(worker);
      else if (worker.session) this.#tellToExit(worker).catch(ignore);
    }
  }

  /** If this fails, a later tick tries again. */
  async #tellToExit(worker: KnownWorker): Promise<void> {
    this.#exiting.add(worker);
    try {
      await worker.session?.ask({ exit: {} });
      if (this.#parts.tracker.get(worker.id) === worker) this.#depart(worker);
    } finally {
      this.#exiting.delete(worker);
    }
  }

  #depart(worker: KnownWorker): void {
    this.#parts.tracker.forget(worker);
    this.#departed = [...this.#departed.slice(-REMEMBERED), worker.id];
    this.#parts.log.info({ worker: worker.id, address: worker.name }, 'worker decommissioned');
  }
}
