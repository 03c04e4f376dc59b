import { getOrAdd } from '#common/collections';
import type { Affinity } from '#common/protocol/messages';
import { hasTags } from '../placement/affinity.ts';
import { type Candidate, closeness } from '../placement/placement.ts';
import type { LocationState } from '../state/entities.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';

/** Finds the locations whose copies share a host or a rack, though the cluster now has a better place for one. */
export class Separation {
  readonly #tracker: WorkerTracker;
  readonly #candidates: () => readonly Candidate[];
  /** Remembers, for a store and tags, the least that a new copy would share with it. */
  readonly #least = new Map<string, number>();

  /** It remembers what it finds, so it serves one look at the cluster. */
  constructor(tracker: WorkerTracker, candidates: () => readonly Candidate[]) {
    let found: readonly Candidate[] | undefined;
    this.#tracker = tracker;
    this.#candidates = () => (found ??= candidates());
  }

  /** How much its two copies share. */
  closenessOf({ stores }: LocationState): number {
    const first = this.#tracker.ownerOf(stores[0]!);
    const second = this.#tracker.ownerOf(stores[1] ?? '');
    return first && second ? closeness(first.registration, second.registration) : 0;
  }

  isCrowded(location: LocationState): boolean {
    const now = this.closenessOf(location);
    return now > 0 && this.#leastBeside(location.stores[0]!, location.shuffle.shape.affinity) < now;
  }

  #leastBeside(store: string, affinity: Affinity | null): number {
    const key = affinity?.tags.length ? store + JSON.stringify(affinity.tags) : store;
    return getOrAdd(this.#least, key, () => {
      const owner = this.#tracker.ownerOf(store)!;
      const { incarnation } = owner.endpoint(store);
      let least = Infinity;
      for (const candidate of this.#candidates()) {
        if (
          hasTags(candidate, affinity) &&
          !candidate.unreachable.has(incarnation) &&
          candidate.worker !== owner.id
        )
          least = Math.min(least, closeness(candidate, owner.registration));
        if (least === 0) break;
      }
      return least;
    });
  }
}
