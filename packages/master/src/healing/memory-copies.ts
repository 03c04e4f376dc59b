import { getOrAdd } from '#common/collections';
import type { LocationState, ShuffleState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';

/** A memory directory is no safer than the pool, so data that is in nothing else must reach a disk when the pool's would. */
export class MemoryCopies {
  readonly #tracker: WorkerTracker;
  readonly #uptime: Uptime;
  readonly #maxAgeMs: number;
  readonly #dueAt = new WeakMap<LocationState, number>();

  constructor(tracker: WorkerTracker, uptime: Uptime, maxAgeMs: number) {
    this.#tracker = tracker;
    this.#uptime = uptime;
    this.#maxAgeMs = maxAgeMs;
  }

  isInMemory(store: string): boolean {
    return this.#tracker.lastOwnerOf(store)?.report(store).kind === 'memory';
  }

  /** Says whether the location needs a copy on a disk now. Its age counts from the first time that this is asked. */
  isDue(location: LocationState): boolean {
    const { stores, object } = location;
    if (object || !stores.some((store) => this.isInMemory(store))) return false;
    const now = this.#uptime.now();
    const isOld = now >= getOrAdd(this.#dueAt, location, () => now + this.#maxAgeMs);
    return isOld && stores.every((store) => this.isInMemory(store) || !this.#tracker.ownerOf(store));
  }

  /** The shuffle is being synced. */
  hasten({ locations }: ShuffleState): void {
    for (const location of locations.flat())
      if (location.stores.some((store) => this.isInMemory(store))) this.#dueAt.set(location, 0);
  }
}
