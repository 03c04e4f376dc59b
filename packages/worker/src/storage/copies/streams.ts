import { sum } from '#common/collections';
import { IntervalSet } from '#common/protocol/interval-set';
import type { Interval } from '#common/protocol/messages';
import { Column } from '../column.ts';
import { Positions } from './positions.ts';

/**
 * Has one copy's streams, by the number of their attempt. A stream is one attempt's pushes to one copy, and a position in
 * it names the same batch in every copy.
 */
export class Streams {
  count = 0;
  /** The count includes batches that were discarded since. */
  batches = 0;
  /** A size is an estimate where it comes from a block of format 1, whose summary gives only a total. */
  sizeBytes = 0;
  manifests = 0;
  /** This rises whenever the copy may have gained a manifest. */
  manifestVersion = 0;
  readonly #held = new Positions();
  readonly #lengths = new Column();
  /** Each size is doubled, and its lowest bit says that the manifest has come. */
  readonly #sizes = new Column();

  /** The next push must start at this position, or before it. It is 0 for an attempt that has no stream here. */
  lengthOf(attempt: number): number {
    return this.#lengths.get(attempt);
  }

  sizeOf(attempt: number): number {
    return Math.floor(this.#sizes.get(attempt) / 2);
  }

  hasManifest(attempt: number): boolean {
    return this.#sizes.get(attempt) % 2 === 1;
  }

  holds(attempt: number, position: number): boolean {
    return this.#held.has(attempt, position);
  }

  /** Gives the positions that can be read here. */
  positionsOf(attempt: number): readonly Interval[] {
    return this.#held.of(attempt);
  }

  record(attempt: number, positions: readonly Interval[], sizeBytes: number, withManifest: boolean): void {
    const length = this.lengthOf(attempt);
    if (length === 0) this.count++;
    for (const { from, to } of positions) {
      this.#held.add(attempt, from, to);
      this.batches += to - from;
    }
    this.#lengths.set(attempt, Math.max(length, positions.at(-1)?.to ?? 0));
    const isFirstManifest = Number(withManifest && !this.hasManifest(attempt));
    this.#sizes.set(attempt, this.#sizes.get(attempt) + 2 * sizeBytes + isFirstManifest);
    this.sizeBytes += sizeBytes;
    this.manifests += isFirstManifest;
    this.manifestVersion += Number(withManifest);
  }

  remove(attempt: number): void {
    this.count--;
    this.sizeBytes -= this.sizeOf(attempt);
    this.manifests -= Number(this.hasManifest(attempt));
    this.#held.remove(attempt, 0, Infinity);
    this.#lengths.set(attempt, 0);
    this.#sizes.set(attempt, 0);
  }

  /** Takes a scrub's word for the positions that it looked for, and gives the number that are lost. */
  scrubbed(attempt: number, sought: readonly Interval[], intact: readonly Interval[]): number {
    this.manifestVersion++;
    if (this.lengthOf(attempt) === 0) return 0;
    const missing = new IntervalSet(sought);
    missing.removeAll(intact);
    for (const { from, to } of intact) this.#held.add(attempt, from, to);
    for (const { from, to } of missing.intervals) this.#held.remove(attempt, from, to);
    return sum(missing.intervals, ({ from, to }) => to - from);
  }

  clear(): void {
    for (const column of [this.#held, this.#lengths, this.#sizes]) column.clear();
  }
}
