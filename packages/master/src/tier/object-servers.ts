import { getOrAdd } from '#common/collections';
import type { Affinity, Endpoint } from '#common/protocol/messages';
import { serverOf } from '#common/remote/object-names';
import { hasTags } from '../placement/affinity.ts';
import type { Catalog } from '../state/catalog.ts';
import type { LocationState } from '../state/entities.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';

/** Readers get a second worker to turn to. */
const SERVERS = 2;

/** Chooses the workers that serve each object. They need not be told, so the choice is neither stored nor sent. */
export class ObjectServers {
  /** This is a stamp of the last change to the choice, or to which workers are reachable. */
  changedAt = 0;
  readonly #catalog: Catalog;
  readonly #tracker: WorkerTracker;
  readonly #byTags = new Map<string, KnownWorker[]>();
  readonly #known = new WeakSet<KnownWorker>();
  #ready: KnownWorker[] = [];
  #standing = '';

  constructor(catalog: Catalog, tracker: WorkerTracker) {
    this.#catalog = catalog;
    this.#tracker = tracker;
  }

  /** A worker has sent a heartbeat. Readers keep a layout for long, so one that can serve is in the very next. */
  heard(worker: KnownWorker): void {
    if (worker.tier?.ready && !this.#known.has(worker)) this.refresh();
    if (worker.tier?.ready) this.#known.add(worker);
  }

  refresh(): void {
    const reachable = this.#tracker.all().filter(({ session }) => session);
    const ready = reachable.filter(
      ({ tier, stores }) => tier?.ready && stores.every(({ health }) => health !== 'unresponsive'),
    );
    const staying = ready.filter(({ departing }) => !departing);
    const chosen = (staying.length > 0 ? staying : ready).sort((a, b) => (a.id < b.id ? -1 : 1));
    const standing = `${reachable.length}/${chosen.map(({ admittedAt }) => admittedAt).join()}`;
    if (standing === this.#standing) return;
    this.#standing = standing;
    this.#ready = chosen;
    this.#byTags.clear();
    this.changedAt = this.#catalog.stamp();
  }

  of({ object, shuffle }: LocationState): KnownWorker[] {
    const workers = object ? this.#fit(shuffle.shape.affinity) : [];
    const first = workers.length > 0 ? serverOf(object, workers.length, 'workers') : 0;
    return workers.slice(0, SERVERS).map((_, index) => workers[(first + index) % workers.length]!);
  }

  /** The second has no place, so that no reader takes it for the nearer one, and has the object fetched twice. */
  endpoints(location: LocationState): Endpoint[] {
    return this.of(location).flatMap((worker, index) => {
      const threads = [...new Map(worker.stores.map(({ incarnation, id }) => [incarnation, id])).values()];
      const store = threads[serverOf(location.object, threads.length, 'threads')];
      if (store === undefined) return [];
      return {
        ...worker.endpoint(store),
        store: location.object,
        ...(index > 0 && { hostId: '', rack: '' }),
      };
    });
  }

  /** A shuffle's data passes through workers that lack its tags only when there is no other way to it. */
  #fit(affinity: Affinity | null): KnownWorker[] {
    if (!affinity?.tags.length) return this.#ready;
    return getOrAdd(this.#byTags, JSON.stringify(affinity.tags), () => {
      const tagged = this.#ready.filter(({ registration }) => hasTags(registration, affinity));
      return tagged.length > 0 ? tagged : this.#ready;
    });
  }
}
