import type { Catalog } from '../state/catalog.ts';
import type { LocationState } from '../state/entities.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';

interface ListParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly needsRepair: (location: LocationState) => boolean;
  /** Says whether the location's copies share a host or a rack, even if there is no better place now. */
  readonly isClose: (location: LocationState) => boolean;
}

/** Knows the locations that need a repair. It looks again only at those that something may have changed for. */
export class RepairList {
  readonly #parts: ListParts;
  /** These need a repair, or have a copy whose condition can change with time alone. */
  readonly #watched = new Set<LocationState>();
  readonly #close = new Set<LocationState>();
  /** These are the workers as they were at the last look. */
  #known = new Map<KnownWorker, { readonly standing: string; readonly stores: readonly string[] }>();

  constructor(parts: ListParts) {
    this.#parts = parts;
  }

  due(): LocationState[] {
    const { catalog, tracker, needsRepair, isClose } = this.#parts;
    const suspects = new Set([...this.#watched, ...catalog.changedLocations]);
    catalog.changedLocations.clear();
    const changedStores = this.#changedStores();
    for (const store of changedStores)
      for (const location of catalog.copies.locationsOn(store)) suspects.add(location);
    if (changedStores.length > 0) for (const location of this.#close) suspects.add(location);

    const isSteady = (store: string): boolean => {
      const report = tracker.ownerOf(store)?.report(store);
      return report?.health === 'healthy' && report.kind !== 'memory';
    };
    return [...suspects].filter((location) => {
      const exists = !location.shuffle.deleted;
      const isDue = exists && needsRepair(location);
      include(this.#watched, location, isDue || (exists && !location.stores.every(isSteady)));
      include(this.#close, location, exists && isClose(location));
      return isDue;
    });
  }

  /** Gives the stores of the workers that have come, gone or changed in a way that matters to their copies or to placement. */
  #changedStores(): string[] {
    const { tracker } = this.#parts;
    const before = this.#known;
    const changed: string[] = [];
    this.#known = new Map();
    for (const worker of tracker.all()) {
      const { leaving, excluded } = tracker.marksOf(worker);
      const { session, lost, departure, stores, unreachable } = worker;
      const standing = [
        !session,
        lost,
        leaving,
        departure,
        excluded,
        ...stores.map(({ health }) => health),
        ...unreachable.keys(),
      ].join();
      const known = before.get(worker);
      if (known?.standing === standing) before.delete(worker);
      else changed.push(...stores.map(({ id }) => id));
      this.#known.set(
        worker,
        known?.standing === standing ? known : { standing, stores: stores.map(({ id }) => id) },
      );
    }
    return [...changed, ...[...before.values()].flatMap(({ stores }) => stores)];
  }
}

function include<T>(set: Set<T>, item: T, included: boolean): void {
  if (included) set.add(item);
  else set.delete(item);
}
