import { isInStore, type LocationState } from '../state/entities.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';
import type { MemoryCopies } from './memory-copies.ts';
import type { CopyCondition } from './repair-plan.ts';

/** Judges copies by their workers and directories. */
export class Conditions {
  /** A location has here a copy that could not be topped up for want of space. */
  readonly fullStores = new WeakMap<LocationState, string>();
  readonly #tracker: WorkerTracker;
  readonly #memory: MemoryCopies;

  constructor(tracker: WorkerTracker, memory: MemoryCopies) {
    this.#tracker = tracker;
    this.#memory = memory;
  }

  of(location: LocationState, store: string): CopyCondition {
    const tracker = this.#tracker;
    const worker = tracker.ownerOf(store);
    if (!worker) return 'lost';
    if (!worker.serves(store)) return worker.session && tracker.isWrittenOff(store) ? 'lost' : 'away';
    if (worker.departure === 'STOPPING') return 'stopping';
    if (tracker.isLeaving(worker)) return 'leaving';
    const { health } = worker.report(store);
    if (health !== 'full') return health === 'failed' ? 'troubled' : 'sound';
    const stuck = worker.isStranded(keyOf(location, store)) || this.fullStores.get(location) === store;
    return stuck ? 'troubled' : 'sound';
  }

  /** Says whether the location has other copies than its shuffle asks for. One in the object store needs none. */
  isIncomplete(location: LocationState): boolean {
    const { stores, uneven, shuffle } = location;
    if (isInStore(location)) return false;
    if (uneven || this.#memory.isDue(location)) return true;
    const all = stores.map((store) => this.of(location, store));
    if (all.includes('leaving') || all.filter((one) => one === 'sound').length < shuffle.shape.copies)
      return true;
    // A stopping worker keeps its files, beside the copy that secured them, until it is back or lost.
    return stores.length > shuffle.shape.copies && !all.includes('stopping') && !all.includes('away');
  }
}
