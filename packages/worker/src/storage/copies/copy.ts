import { getOrAdd, sum } from '#common/collections';
import { IntervalSet } from '#common/protocol/interval-set';
import type { CopyKey, Endpoint, Holding, Interval } from '#common/protocol/messages';
import { CountedAttempts } from './counted-attempts.ts';

interface StreamState {
  readonly copy: Copy;
  readonly attempt: string;
  readonly map: number;
  /** These positions can be read here. */
  readonly held: IntervalSet;
  /** The next push must start at this position, or before it. */
  length: number;
  hasManifest: boolean;
  /** The size is an estimate after a restart, since a block's summary gives only the total of its streams. */
  sizeBytes: number;
  /** The attempt can never win, and the copy has forgotten it. */
  discarded: boolean;
}

/** A stream is one attempt's pushes to one copy. A position names the same batch in every copy. */
export type Stream = Readonly<StreamState>;

/** An open copy is the first, which may forward to a peer, or the second, which takes only forwarded pushes. */
export interface Role {
  readonly peer: Endpoint | null;
  readonly second: boolean;
}

let lastId = 0;

class CopyState {
  /** The id tells a copy from an earlier one with the same key, in caches. */
  readonly id = ++lastId;
  readonly key: CopyKey;
  /** Messages name the copy's medium by this. */
  readonly place: string;
  readonly counted = new CountedAttempts();
  /** The partitions are known once the master has assigned the copy. */
  partitions: Interval | undefined;
  /** The role is set while the copy takes pushes. */
  role: Role | undefined;
  sealed = false;
  dropped = false;
  sizeBytes = 0;
  /** The count includes batches that were discarded since. */
  batches = 0;
  /** This counts the scrubs that have found something missing. */
  losses = 0;
  /** The copy may lack batches, and has not been topped up since. */
  needsTopUp = false;
  /** The copy's files may have holes, and no scrub has looked. */
  unchecked = false;
  readonly #streams = new Map<string, StreamState>();

  constructor(key: CopyKey, place: string) {
    this.key = key;
    this.place = place;
  }

  get streams(): ReadonlyMap<string, Stream> {
    return this.#streams;
  }

  holdings(): Holding[] {
    return [...this.#streams.values()].map(({ attempt, held }) => ({
      attempt,
      positions: [...held.intervals],
    }));
  }

  /** A copy that has been sealed never opens again. */
  assign(partitions: Interval, role: Role | undefined): void {
    this.partitions = partitions;
    if (!role) this.seal();
    else if (!this.sealed) this.role = role;
  }

  seal(): void {
    this.sealed = true;
    this.role = undefined;
  }

  drop(): void {
    this.seal();
    this.dropped = true;
  }

  /** Records that the copy now holds these positions of an attempt's stream. */
  record(
    { attempt, map }: Pick<Stream, 'attempt' | 'map'>,
    positions: readonly Interval[],
    sizeBytes: number,
    hasManifest: boolean,
  ): Stream {
    const stream = getOrAdd(this.#streams, attempt, () => ({
      copy: this,
      attempt,
      map,
      held: new IntervalSet(),
      length: 0,
      hasManifest: false,
      sizeBytes: 0,
      discarded: false,
    }));
    stream.held.addAll(positions);
    stream.length = Math.max(stream.length, positions.at(-1)?.to ?? 0);
    stream.hasManifest ||= hasManifest;
    this.batches += sum(positions, ({ from, to }) => to - from);
    this.sizeBytes += sizeBytes;
    this.counted.grow(stream, sizeBytes);
    return stream;
  }

  /** Gives false if the attempt has pushed nothing here. */
  discard(attempt: string): boolean {
    const stream = this.#streams.get(attempt);
    if (!stream) return false;
    stream.discarded = true;
    this.#streams.delete(attempt);
    this.sizeBytes -= stream.sizeBytes;
    this.counted.remove(stream);
    return true;
  }

  markUnchecked(): void {
    this.unchecked = true;
  }

  setNeedsTopUp(needed: boolean): void {
    this.needsTopUp = needed;
  }

  /** Takes a scrub's word for the positions that it looked for, and gives the number that are lost. */
  scrubbed(sought: ReadonlyMap<Stream, IntervalSet>, intact: ReadonlyMap<Stream, IntervalSet>): number {
    let lost = 0;
    for (const [stream, missing] of sought) {
      if (stream.discarded) continue;
      const found = intact.get(stream)?.intervals ?? [];
      missing.removeAll(found);
      stream.held.addAll(found);
      stream.held.removeAll(missing.intervals);
      lost += sum(missing.intervals, ({ from, to }) => to - from);
    }
    this.unchecked = false;
    if (lost > 0) this.losses++;
    this.needsTopUp ||= lost > 0;
    return lost;
  }
}

/** A copy is what one store holds of one location. Only its own methods change it. */
export type Copy = Readonly<CopyState>;

export function newCopy(key: CopyKey, place: string): Copy {
  return new CopyState(key, place);
}
