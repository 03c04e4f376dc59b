import { AttemptIds } from '#common/protocol/attempt-ids';
import { Column } from '../column.ts';

/**
 * Numbers the attempts of one shuffle, for all of a thread's stores. All else that is known of an attempt lies in columns
 * at that number, so an attempt costs no object.
 */
export class Attempts {
  readonly ids = new AttemptIds();
  #discards = 0;
  readonly #maps = new Column();
  readonly #discarded = new Column();
  /** These two chain the attempts of each map. They hold an attempt's number plus one. */
  readonly #latestOfMap = new Column();
  readonly #previous = new Column();

  get size(): number {
    return this.ids.size;
  }

  get discards(): number {
    return this.#discards;
  }

  /** Gives -1 for an attempt that is unknown, or was discarded. */
  find(source: Uint8Array, at = 0): number {
    return this.#unlessDiscarded(this.ids.find(source, at));
  }

  findFrom(list: AttemptIds, index: number): number {
    return this.#unlessDiscarded(this.ids.findFrom(list, index));
  }

  /** An attempt that pushes on after it was discarded gets a new number. */
  findOrAdd(source: Uint8Array, at: number, map: number): number {
    const known = this.find(source, at);
    if (known >= 0) return known;
    const attempt = this.ids.add(source, at);
    this.#maps.set(attempt, map);
    this.#previous.set(attempt, this.#latestOfMap.get(map));
    this.#latestOfMap.set(map, attempt + 1);
    return attempt;
  }

  mapOf(attempt: number): number {
    return this.#maps.get(attempt);
  }

  /** Gives the attempts at a map that are not discarded, the latest first. */
  *atMap(map: number): Generator<number, void> {
    for (let next = this.#latestOfMap.get(map); next > 0; next = this.#previous.get(next - 1))
      if (!this.isDiscarded(next - 1)) yield next - 1;
  }

  isDiscarded(attempt: number): boolean {
    return this.#discards > 0 && this.#discarded.get(attempt) === 1;
  }

  discard(attempt: number): void {
    this.#discarded.set(attempt, 1);
    this.#discards++;
  }

  #unlessDiscarded(attempt: number): number {
    return this.isDiscarded(attempt) ? -1 : attempt;
  }
}
