import { getOrAdd } from '#common/collections';
import { partitionsOf } from '#common/protocol/ids';
import { isWritten, type LocationState } from './entities.ts';

/** What each store holds: its copies, and the slots that they use. */
export class CopyIndex {
  readonly #stores = new Map<string, { slots: number; readonly locations: Map<LocationState, number> }>();

  locationsOn(store: string): LocationState[] {
    return [...(this.#stores.get(store)?.locations.keys() ?? [])];
  }

  copiesOn(store: string): number {
    return this.#stores.get(store)?.locations.size ?? 0;
  }

  slotsUsed(store: string): number {
    return this.#stores.get(store)?.slots ?? 0;
  }

  /** A slot is one copy of one partition that is still being written. */
  add(location: LocationState): void {
    const { from, to } = partitionsOf(location.shuffle.shape, location.range);
    const slots = location.sealed || isWritten(location.shuffle) ? 0 : to - from;
    for (const store of location.stores) {
      const entry = getOrAdd(this.#stores, store, () => ({ slots: 0, locations: new Map() }));
      entry.slots += slots - (entry.locations.get(location) ?? 0);
      entry.locations.set(location, slots);
    }
  }

  remove(location: LocationState): void {
    for (const store of location.stores) {
      const entry = this.#stores.get(store)!;
      entry.slots -= entry.locations.get(location)!;
      entry.locations.delete(location);
      if (entry.locations.size === 0) this.#stores.delete(store);
    }
  }
}
