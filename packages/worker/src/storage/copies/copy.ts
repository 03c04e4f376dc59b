import { getOrAdd } from '#common/collections';
import { HoldingsWriter } from '#common/protocol/holdings';
import type { CopyKey, Endpoint, Interval, StreamLength } from '#common/protocol/messages';
import type { Attempts } from './attempts.ts';
import { CountedAttempts } from './counted-attempts.ts';
import { Positions } from './positions.ts';
import { Streams } from './streams.ts';

/** An open copy is the first, which may forward to a peer, or the second, which takes only forwarded pushes. */
export interface Role {
  readonly peer: Endpoint | null;
  readonly second: boolean;
}

let lastId = 0;

class CopyState {
  /** The id tells a copy from an earlier one with the same key, in caches. */
  readonly id = ++lastId;
  /** The index names the copy by this, which is its place among all that its store has had of the shuffle. */
  readonly number: number;
  readonly key: CopyKey;
  /** Messages name the copy's medium by this. */
  readonly place: string;
  readonly attempts: Attempts;
  readonly streams = new Streams();
  readonly counted: CountedAttempts;
  /** The partitions are known once the master has assigned the copy. */
  partitions: Interval | undefined;
  /** The role is set while the copy takes pushes. */
  role: Role | undefined;
  sealed = false;
  dropped = false;
  /** The copy may lack batches, and has not been topped up since. */
  needsTopUp = false;
  /** The copy's files may have holes, and no scrub has looked. */
  unchecked = false;

  constructor(number: number, key: CopyKey, place: string, attempts: Attempts) {
    this.number = number;
    this.key = key;
    this.place = place;
    this.attempts = attempts;
    this.counted = new CountedAttempts(attempts, this.streams);
  }

  /** Says what the copy holds of each attempt, with the stream lengths that `lengthsOf` gives. */
  holdings(lengthsOf?: (attempt: number) => StreamLength[] | undefined): Buffer {
    const { attempts, streams } = this;
    const writer = new HoldingsWriter();
    for (let attempt = 0; attempt < attempts.size; attempt++)
      if (streams.lengthOf(attempt) > 0)
        writer.add(attempts.ids.bytes, attempt, streams.positionsOf(attempt), lengthsOf?.(attempt));
    return writer.finish();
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
    this.streams.clear();
    this.counted.clear();
  }

  /** Records that the copy now holds these positions of an attempt's stream. */
  record(attempt: number, positions: readonly Interval[], sizeBytes: number, withManifest: boolean): void {
    this.streams.record(attempt, positions, sizeBytes, withManifest);
    this.counted.grew(attempt, sizeBytes);
  }

  /** Forgets a discarded attempt. It gives false if that has pushed nothing here. */
  discard(attempt: number): boolean {
    if (this.streams.lengthOf(attempt) === 0) return false;
    this.counted.discarded(attempt);
    this.streams.remove(attempt);
    return true;
  }

  markUnchecked(): void {
    this.unchecked = true;
  }

  setNeedsTopUp(needed: boolean): void {
    this.needsTopUp = needed;
  }

  /** Begins a scrub of what the copy holds now. The function takes what was found intact, and gives the number lost. */
  beginScrub(): (intact: Positions) => number {
    const { attempts, streams } = this;
    const sought = new Positions();
    const count = attempts.size;
    for (let attempt = 0; attempt < count; attempt++)
      for (const { from, to } of streams.positionsOf(attempt)) sought.add(attempt, from, to);
    return (intact) => {
      let lost = 0;
      for (let attempt = 0; attempt < count; attempt++)
        lost += streams.scrubbed(attempt, sought.of(attempt), intact.of(attempt));
      this.unchecked = false;
      this.needsTopUp ||= lost > 0;
      return lost;
    };
  }
}

/** A copy is what one store holds of one location. Only its own methods change it. */
export type Copy = Readonly<CopyState>;

/** Has the copies of one shuffle in one store. One that is dropped keeps its number, since blocks still name it. */
export class Copies {
  readonly attempts: Attempts;
  readonly #owner: Pick<CopyKey, 'shuffle' | 'store'>;
  readonly #place: string;
  readonly #byNumber: Copy[] = [];
  readonly #live = new Map<string, Copy>();
  /** Each location has here a dropped copy, to which the streams that were freed before a restart belong. */
  readonly #freed = new Map<string, Copy>();

  constructor(owner: Pick<CopyKey, 'shuffle' | 'store'>, place: string, attempts: Attempts) {
    this.#owner = owner;
    this.#place = place;
    this.attempts = attempts;
  }

  get size(): number {
    return this.#live.size;
  }

  live(): Copy[] {
    return [...this.#live.values()];
  }

  at(number: number): Copy {
    return this.#byNumber[number]!;
  }

  /** Says whether nobody can read this stream any more. */
  isDead(copy: number, attempt: number): boolean {
    return this.at(copy).dropped || this.attempts.isDiscarded(attempt);
  }

  find(range: number, epoch: number): Copy | undefined {
    return this.#live.get(`${range}/${epoch}`);
  }

  findOrCreate(range: number, epoch: number): Copy {
    return getOrAdd(this.#live, `${range}/${epoch}`, () => this.#create(range, epoch));
  }

  freed(range: number, epoch: number): Copy {
    const copy = getOrAdd(this.#freed, `${range}/${epoch}`, () => this.#create(range, epoch));
    if (!copy.dropped) copy.drop();
    return copy;
  }

  drop(copy: Copy): void {
    copy.drop();
    this.#live.delete(`${copy.key.range}/${copy.key.epoch}`);
  }

  #create(range: number, epoch: number): Copy {
    const { shuffle, store } = this.#owner;
    const key = { shuffle, range, epoch, store };
    const copy = new CopyState(this.#byNumber.length, key, this.#place, this.attempts);
    this.#byNumber.push(copy);
    return copy;
  }
}
