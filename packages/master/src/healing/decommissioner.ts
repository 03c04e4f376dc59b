import type { Logger } from 'pino';
import { ShoalError } from '#common/errors';
import type { DecommissionReplyInit } from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import type { Catalog } from '../state/catalog.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { WorkerRegistry } from '../workers/worker-registry.ts';
import type { Repairer } from './repairer.ts';

/** How many departures are remembered, for callers who are still asking about them. */
const REMEMBERED = 1000;

interface DecommissionerParts {
  readonly catalog: Catalog;
  readonly registry: WorkerRegistry;
  readonly repairer: Repairer;
  readonly log: Logger;
}

/** Marks workers as leaving, which has the repairer move their copies, and lets them exit once they hold none. */
export class Decommissioner {
  readonly #parts: DecommissionerParts;
  readonly #exiting = new Set<KnownWorker>();
  #departed: string[] = [];

  constructor(parts: DecommissionerParts) {
    this.#parts = parts;
  }

  request(name: string): DecommissionReplyInit {
    const { catalog, registry, repairer, log } = this.#parts;
    if (!registry.get(name) && this.#departed.includes(name)) return { worker: name, done: true };
    const worker = this.#find(name);
    const copiesLeft = registry.copiesOn(worker);
    if (!registry.isLeaving(worker)) {
      const others = registry
        .all()
        .filter((other) => other !== worker && !other.lost && !registry.isLeaving(other));
      if (copiesLeft > 0 && others.length === 0) {
        throw new ShoalError(
          'NO_CAPACITY',
          `no other worker can take the data of ${worker.name}: start one first`,
        );
      }
      catalog.putWorker({ registration: { ...worker.registration, stores: worker.stores }, leaving: true });
      log.info({ worker: worker.id, address: worker.name, copies: copiesLeft }, 'decommissioning a worker');
    }
    const setbacks = worker.stores.flatMap(({ id }) =>
      catalog.copies.locationsOn(id).flatMap((location) => repairer.setback(location) ?? []),
    );
    return {
      worker: worker.id,
      copiesLeft,
      blockedBy: worker.session ? setbacks[0] : 'the worker is unreachable',
    };
  }

  tick(): void {
    const { registry } = this.#parts;
    for (const worker of registry.all()) {
      if (!registry.isLeaving(worker) || registry.copiesOn(worker) > 0 || this.#exiting.has(worker)) continue;
      if (worker.lost) this.#depart(worker);
      else if (worker.session) this.#dismiss(worker).catch(ignore);
    }
  }

  /** If this fails, a later tick tries again. */
  async #dismiss(worker: KnownWorker): Promise<void> {
    this.#exiting.add(worker);
    try {
      await worker.session?.ask({ exit: {} });
      if (this.#parts.registry.get(worker.id) === worker) this.#depart(worker);
    } finally {
      this.#exiting.delete(worker);
    }
  }

  #depart(worker: KnownWorker): void {
    this.#parts.registry.forget(worker);
    this.#departed = [...this.#departed.slice(-REMEMBERED), worker.id];
    this.#parts.log.info({ worker: worker.id, address: worker.name }, 'worker decommissioned');
  }

  #find(name: string): KnownWorker {
    const all = this.#parts.registry.all();
    const named = all.filter((worker) => [worker.id, worker.name, worker.registration.host].includes(name));
    // A worker that was replaced by a new one on the same address lingers until it is lost.
    const connected = named.filter(({ session }) => session);
    const [worker, ...rest] = connected.length > 0 ? connected : named;
    if (worker && rest.length === 0) return worker;
    const list = (worker ? named : all).slice(0, 10).map((one) => `${one.id} (${one.name})`);
    const choices = list.join(', ') || 'none';
    if (worker)
      throw new ShoalError('INVALID_ARGUMENT', `${JSON.stringify(name)} names several workers: ${choices}`);
    throw new ShoalError(
      'NOT_FOUND',
      `there is no worker ${JSON.stringify(name)}; the workers are: ${choices}`,
    );
  }
}
