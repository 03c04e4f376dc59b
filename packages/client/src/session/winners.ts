import { copyBytes } from '#common/bytes';
import { ATTEMPT_BYTES } from '#common/protocol/ids';
import type { WatchShuffleReply } from '#common/protocol/messages';
import { VarintWriter } from '#common/protocol/varints';
import { columnsOf } from '#common/protocol/winner-columns';

/** Has this process's copy of a shuffle's winner log, and each map's latest entry in it. */
export class Winners {
  highestMap = -1;
  committed = 0;
  /** These two have the map and the attempt of each entry. */
  readonly #maps: number[] = [];
  readonly #attempts = new VarintWriter();
  /** Each map has here its winner's entry, plus one. */
  #entries = new Uint32Array(16);
  readonly #lost = new Set<number>();

  /** Counts the entries taken in so far. */
  get length(): number {
    return this.#maps.length;
  }

  /** Gives -1 for a map that has not committed, or is lost. Another entry is always another attempt. */
  entryOf(map: number): number {
    return map < this.#entries.length ? this.#entries[map]! - 1 : -1;
  }

  /** Gives the attempts of these entries, side by side. */
  attemptsOf(entries: Uint32Array): Buffer {
    const [all, ids] = [this.#attempts.written(), Buffer.allocUnsafe(entries.length * ATTEMPT_BYTES)];
    let at = 0;
    for (const entry of entries)
      at = copyBytes(all, entry * ATTEMPT_BYTES, (entry + 1) * ATTEMPT_BYTES, ids, at);
    return ids;
  }

  /** Gives the maps of the entries from `index` on. */
  mapsSince(index: number): number[] {
    return this.#maps.slice(index);
  }

  standingMaps(): number[] {
    return this.#mapsWhere(0, this.highestMap + 1, true);
  }

  lostMaps(): number[] {
    return [...this.#lost].sort((a, b) => a - b);
  }

  /** Gives the maps from `from` up to `to` that have no winner. */
  pending(from: number, to: number): number[] {
    return this.#mapsWhere(from, to, false);
  }

  /** Takes the entries from index `from` on. Overlapping replies are harmless. */
  extend(from: number, reply: Pick<WatchShuffleReply, 'columns' | 'winners'>): void {
    const { maps, attempts, lost } = reply.columns ?? columnsOf(reply.winners);
    const losses = new Set(lost);
    const known = this.length - from;
    if (known < maps.length) this.#attempts.copy(attempts, known * ATTEMPT_BYTES, attempts.length);
    for (let at = known; at < maps.length; at++) {
      const map = maps[at]!;
      const stands = !losses.has(at);
      if (map >= this.#entries.length) this.#grow(map);
      this.committed += Number(stands) - Number(this.#entries[map]! > 0);
      this.#entries[map] = this.#maps.push(map) * Number(stands);
      if (stands) this.#lost.delete(map);
      else this.#lost.add(map);
      this.highestMap = Math.max(this.highestMap, map);
    }
  }

  #mapsWhere(from: number, to: number, haveWinners: boolean): number[] {
    const maps = [];
    for (let map = from; map < to; map++) if (this.entryOf(map) >= 0 === haveWinners) maps.push(map);
    return maps;
  }

  #grow(map: number): void {
    const smaller = this.#entries;
    this.#entries = new Uint32Array(2 * (map + 1));
    this.#entries.set(smaller);
  }
}
