import { ShoalError } from '#common/errors';
import type { DecommissionReplyInit, DecommissionRequest } from '#common/protocol/messages';
import type { ForgetWorkerRequest, WorkerStatus } from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import type { Log } from '../events.ts';
import type { Risks } from '../operating/risks.ts';
import type { Catalog } from '../state/catalog.ts';
import type { TierHealth } from '../tier/tier-health.ts';
import { findWorker, namesOf } from '../workers/find-worker.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import { workerFacts } from '../workers/worker-facts.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import type { Repairer } from './repairer.ts';

/** How many departures are remembered, for callers who are still asking about them. */
const REMEMBERED = 1000;

interface DecommissionerParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly repairer: Repairer;
  readonly risks: Risks;
  readonly tier: TierHealth;
  readonly log: Log;
}

/** Marks workers as leaving, which has the repairer move their copies, and lets them exit once they hold none. */
export class Decommissioner {
  readonly #parts: DecommissionerParts;
  readonly #exiting = new Set<KnownWorker>();
  #departed: { readonly names: readonly string[]; readonly status: WorkerStatus }[] = [];

  constructor(parts: DecommissionerParts) {
    this.#parts = parts;
  }

  request({ worker: name, onlyAsking, force }: DecommissionRequest): DecommissionReplyInit {
    const { tracker, log } = this.#parts;
    const departed = this.departed(name);
    if (departed) return { worker: departed.id, done: true };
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
    return { worker: worker.id, copiesLeft, blockedBy: this.blockedBy(worker) };
  }

  /** Says why a leaving worker's copies do not move. It is empty while they do. */
  blockedBy(worker: KnownWorker): string {
    const { catalog, repairer, risks } = this.#parts;
    if (!worker.session && !worker.lost)
      return 'the worker is unreachable, and its copies move once it returns or is lost';
    if (worker.lost && risks.without(worker) === 'data')
      return 'the worker is lost with the only copy of some data: start it again, or forget it by force';
    for (const { id } of worker.stores)
      for (const location of catalog.copies.locationsOn(id)) {
        const reason = !repairer.isRunning(location) && repairer.blockedBy(location);
        if (reason) return reason;
      }
    return '';
  }

  /** Gives the last status of a worker that has left, unless a present one goes by that name. */
  departed(name: string): WorkerStatus | undefined {
    const found = this.#departed.findLast(({ names }) => names.includes(name));
    const isTaken = found && this.#parts.tracker.all().some((worker) => namesOf(worker).includes(name));
    return isTaken ? undefined : found?.status;
  }

  /** Its copies stay listed, so they count again if it does come back. */
  forget({ worker: name, force }: ForgetWorkerRequest): object {
    const { tracker, risks } = this.#parts;
    if (this.departed(name)) return {};
    const worker = findWorker(tracker, name);
    if (!worker.lost) {
      const advice = 'decommission it, or wait until it has been silent for rss.worker.timeout';
      throw new ShoalError('CONFLICT', `worker ${worker.name} is not lost: ${advice}`);
    }
    if (!force && risks.without(worker) === 'data') {
      const advice = 'start it again, or forget it by force and have those maps run again';
      throw new ShoalError('CONFLICT', `worker ${worker.name} holds the only copy of some data: ${advice}`);
    }
    this.#depart(worker, 'forgotten');
    return {};
  }

  /** It has been told to exit, which cannot be taken back. */
  isExiting(worker: KnownWorker): boolean {
    return this.#exiting.has(worker);
  }

  tick(): void {
    const { tracker, risks } = this.#parts;
    for (const worker of tracker.all()) {
      if (!tracker.isLeaving(worker) || this.#exiting.has(worker)) continue;
      const isEmpty = tracker.copiesOn(worker) === 0;
      // A lost worker may keep copies that cannot be moved, of maps that have run again since.
      if (worker.lost && (isEmpty || risks.without(worker) === 'nothing')) this.#depart(worker);
      else if (worker.session && isEmpty) this.#tellToExit(worker).catch(ignore);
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

  #depart(worker: KnownWorker, state: 'decommissioned' | 'forgotten' = 'decommissioned'): void {
    const { tracker, log } = this.#parts;
    const status = { ...workerFacts(tracker, worker), state, leaving: false, vitals: null };
    tracker.forget(worker);
    this.#departed = [...this.#departed.slice(-REMEMBERED), { names: namesOf(worker), status }];
    log.info({ worker: worker.id, address: worker.name }, `worker ${state}`);
  }
}
