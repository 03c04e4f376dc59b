import { groupBy } from '#common/collections';
import type { Endpoint, Layout, Location, ShuffleShape } from '#common/protocol/messages';
import { distance, type Place } from '#common/runtime/place';

/** Knows where one shuffle's copies are, and how near each is to this process. There is no I/O here. */
export class ShuffleLayout {
  version = 0;
  readonly #wantsNode: boolean;
  #place: Place;
  #locations = new Map<number, Location[]>();

  constructor({ affinity }: ShuffleShape, place: Place) {
    this.#wantsNode = affinity?.locality === 'node';
    this.#place = place;
  }

  /** Takes the master's layout, unless a newer one is known. */
  update(layout: Layout | null): void {
    if (!layout || layout.version < this.version) return;
    this.version = layout.version;
    this.#locations = groupBy(layout.locations, ({ range }) => range);
    if (this.#place.rack) return;
    // A process that names no rack is in that of a worker on its host.
    const neighbour = this.endpoints().find((copy) => copy.rack !== '' && distance(copy, this.#place) === 0);
    if (neighbour) this.#place = { ...this.#place, rack: neighbour.rack };
  }

  /** Gives a range's locations in epoch order. */
  locationsOf(range: number): readonly Location[] {
    return this.#locations.get(range) ?? [];
  }

  endpoints(): Endpoint[] {
    return [...this.#locations.values()].flat().flatMap(({ copies }) => copies);
  }

  nearestFirst({ copies }: Location): Endpoint[] {
    return copies.toSorted((a, b) => distance(a, this.#place) - distance(b, this.#place));
  }

  /** Says whether to try the worker's Unix socket. */
  isLocal(endpoint: Endpoint): boolean {
    return this.#wantsNode && distance(endpoint, this.#place) === 0;
  }
}
