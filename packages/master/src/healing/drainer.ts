import { groupBy } from '#common/collections';
import type { Departure } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { Log } from '../events.ts';
import type { Locations } from '../shuffles/locations.ts';
import type { Catalog } from '../state/catalog.ts';
import { isInStore, type LocationState } from '../state/entities.ts';
import type { Offloader } from '../tier/offloader.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import type { Conditions } from './conditions.ts';
import type { Decommissioner } from './decommissioner.ts';
import type { Repairer } from './repairer.ts';

/** Workers that are stopped together say so within this time, and so are not given each other's data. */
const SETTLE_MS = 250;
const MOVES_PER_WORKER = 8;

interface DrainerParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly locations: Locations;
  readonly conditions: Conditions;
  readonly repairer: Repairer;
  readonly decommissioner: Decommissioner;
  readonly offloader: Offloader;
  readonly clock: Clock;
  readonly log: Log;
  /** Until the workers have found a new master, it cannot tell who stays. */
  readonly workersAreBack: () => boolean;
}

interface Held {
  readonly location: LocationState;
  readonly store: string;
}

interface Drain {
  readonly worker: KnownWorker;
  readonly departure: Departure;
  /** Copies that may differ have had what this worker holds. */
  readonly toppedUp: WeakSet<LocationState>;
  /** What the last look found to do, and has not been begun. */
  backlog: Held[];
  moves: number;
  settled: boolean;
  released: boolean;
}

/** Sees departing workers off: their writers move on, their data is secured, and they are told when they may exit. */
export class Drainer {
  readonly #parts: DrainerParts;
  readonly #drains = new Map<KnownWorker, Drain>();

  constructor(parts: DrainerParts) {
    this.#parts = parts;
  }

  /** A worker has sent a heartbeat. */
  heard(worker: KnownWorker): void {
    const { clock, log } = this.#parts;
    const { departure } = worker;
    if (!worker.departing || this.#drains.get(worker)?.departure === departure) return;
    const drain: Drain = {
      worker,
      departure,
      toppedUp: new WeakSet(),
      backlog: [],
      moves: 0,
      settled: false,
      released: false,
    };
    this.#drains.set(worker, drain);
    const message = departure === 'FOR_GOOD' ? 'worker is leaving for good' : 'worker is stopping';
    log.info({ worker: worker.id, address: worker.name }, message);
    this.#look(drain);
    const settle = (): void => {
      drain.settled = true;
      this.#look(drain);
    };
    clock.after(SETTLE_MS, settle, { background: true });
  }

  tick(): void {
    for (const [worker, drain] of this.#drains) {
      if (worker.session) this.#look(drain);
      else this.#drains.delete(worker);
    }
  }

  #look(drain: Drain): void {
    const { catalog, locations, offloader, decommissioner, workersAreBack } = this.#parts;
    const { worker } = drain;
    if (drain.released || drain.backlog.length > 0 || !this.#isCurrent(drain) || !workersAreBack()) return;
    const forGood = drain.departure === 'FOR_GOOD';
    if (forGood) offloader.uncacheOn(worker);
    const held = worker.stores.flatMap(({ id: store }) =>
      catalog.copies.locationsOn(store).map((location) => ({ location, store })),
    );
    locations.seal(held.map(({ location }) => location));
    if (forGood && held.length === 0) return decommissioner.tick();
    const exposed = held.filter(({ location }) => this.#isExposed(location, drain));
    drain.backlog = exposed.length === 0 && forGood ? held : exposed;
    if (drain.backlog.length > 0 && !drain.settled) drain.backlog = [];
    else if (!this.#begin(drain) && !(forGood && exposed.length > 0 && this.#anyStays()))
      this.#release(drain, exposed.length);
  }

  /** Begins what it can of the backlog. It gives false if nothing is under way, or worth waiting for. */
  #begin(drain: Drain): boolean {
    const { repairer, offloader } = this.#parts;
    const forTier: Held[] = [];
    let isWaiting = false;
    while (drain.moves < MOVES_PER_WORKER && drain.backlog.length > 0 && this.#isCurrent(drain)) {
      const { location, store } = drain.backlog.pop()!;
      const isExposed = this.#isExposed(location, drain);
      const isDone = location.shuffle.deleted || isInStore(location) || !location.stores.includes(store);
      if (isDone || (!isExposed && drain.departure === 'STOPPING')) continue;
      const move = repairer.hasten(location, isExposed);
      // After a failure the store and the workers race for it.
      if (repairer.hasFailed(location) && move === 'not now') forTier.push({ location, store });
      if (move === 'no place') forTier.push({ location, store });
      else if (move === 'not now') isWaiting = true;
      else void this.#follow(drain, location, move);
    }
    for (const [store, own] of groupBy(forTier, (one) => one.store)) {
      const locations = own.map(({ location }) => location);
      offloader.take(store, locations);
      isWaiting ||= locations.some((location) => offloader.mayYetTake(location, store));
    }
    return isWaiting || drain.moves > 0;
  }

  async #follow(drain: Drain, location: LocationState, move: Promise<boolean>): Promise<void> {
    drain.moves++;
    if (await move) drain.toppedUp.add(location);
    drain.moves--;
    if (drain.backlog.length > 0) this.#begin(drain);
    if (drain.moves === 0) this.#look(drain);
  }

  #isCurrent(drain: Drain): boolean {
    return drain.worker.session !== undefined && this.#drains.get(drain.worker) === drain;
  }

  /** Says whether some of the location is only on workers that are going, or gone. */
  #isExposed(location: LocationState, { toppedUp }: Drain): boolean {
    if (isInStore(location)) return false;
    const hasStayer = location.stores.some((store) => this.#parts.conditions.of(location, store) === 'sound');
    return !hasStayer || (location.uneven && !toppedUp.has(location));
  }

  /** Such a worker may have room before the deadline. With none, the whole cluster is stopping. */
  #anyStays(): boolean {
    return this.#parts.tracker.all().some(({ session, departing }) => session && !departing);
  }

  #release(drain: Drain, exposed: number): void {
    const { worker } = drain;
    drain.released = true;
    worker.session?.tell({ release: {} });
    if (exposed === 0) return;
    const message = `no worker that stays can take the data of ${exposed} locations, so they are unreadable until this one returns`;
    this.#parts.log.warn({ worker: worker.id, address: worker.name }, message);
  }
}
