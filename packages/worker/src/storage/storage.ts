import { ShoalError } from '#common/errors';
import { parseId } from '#common/protocol/ids';
import { type CopyAssignment, type CopyKey, required, type Welcome } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { Accounts } from '../tenants/accounts.ts';
import type { Copy } from './copy.ts';
import type { Store } from './store.ts';
import type { StoredShuffle } from './stored-shuffle.ts';

/** A worker's stores, and the copies that the master has assigned to them. */
export class Storage {
  readonly stores: readonly Store[];
  readonly accounts: Accounts;
  /** The id of the master's state, once it is known. */
  state: string | undefined;
  /** The highest shuffle counter that this state had issued at its last welcome. */
  #issued = 0;
  readonly #incarnation: string;
  /** Between a new stream to the master and its welcome: the copies that it has assigned. */
  #listed: Set<Copy> | undefined;

  constructor(stores: readonly Store[], incarnation: string, clock: Clock) {
    this.stores = stores;
    this.accounts = new Accounts(clock);
    this.#incarnation = incarnation;
    for (const store of stores) store.onLoaded = this.#adopt.bind(this, store);
  }

  find({ shuffle, range, epoch, store }: CopyKey): Copy | undefined {
    return this.#store(store)?.shuffles.get(shuffle)?.find(range, epoch);
  }

  /** An absent copy has moved. It is never taken to be empty. */
  get(field: CopyKey | null): Copy {
    const key = required(field, 'key');
    const copy = this.find(key);
    if (copy) return checkLoaded(copy);
    const name = `range ${key.range}, epoch ${key.epoch} of shuffle ${key.shuffle}`;
    throw new ShoalError('NOT_FOUND', `the copy of ${name} has moved, or was deleted`);
  }

  holdersOf(shuffle: string): StoredShuffle[] {
    return this.stores.flatMap(({ shuffles }) => shuffles.get(shuffle) ?? []);
  }

  beginListing(): void {
    this.#listed = new Set();
  }

  assign(assignment: CopyAssignment): Copy {
    const key = required(assignment.key, 'key');
    const store = this.#store(key.store);
    if (!store) throw new ShoalError('NOT_FOUND', `this worker has no store ${key.store}`);
    // The id names a folder.
    if (!parseId(key.shuffle)) throw new ShoalError('INVALID_ARGUMENT', 'a shuffle id is malformed');
    const copy = store.shuffle(key.shuffle).copy(key.range, key.epoch);
    this.accounts.enrol(copy.shuffle, assignment.owner, assignment.user);
    copy.partitions = required(assignment.partitions, 'partitions');
    if (assignment.incarnation !== this.#incarnation) copy.seal();
    else if (!copy.sealed) copy.intake = { peer: assignment.peer, second: assignment.second };
    this.#listed?.add(copy);
    return copy;
  }

  /** Drops what this state issued and no longer lists. Shuffles of other states are sealed, and only age out. */
  reconcile({ state, issued, copies }: Welcome): void {
    this.state = state;
    this.#issued = issued;
    for (const assignment of copies) this.assign(assignment);
    const listed = required(this.#listed, 'the start of a welcome');
    this.#listed = undefined;
    for (const store of this.stores) this.#dropUnlisted(store, (copy) => listed.has(copy));
  }

  /** A decommissioned worker holds no listed copy, but may have the start of one that it was being sent. */
  leave(): void {
    for (const store of this.stores) {
      for (const shuffle of [...store.shuffles.values()]) {
        if (parseId(shuffle.id)!.state === this.state) store.deleteShuffle(shuffle);
      }
    }
  }

  /** A directory that was out of service at the start has come back, with whatever it held before. */
  #adopt(store: Store): void {
    for (const copy of store.copies()) copy.needsTopUp = copy.partitions !== undefined;
    if (this.state !== undefined && !this.#listed)
      this.#dropUnlisted(store, ({ partitions }) => partitions !== undefined);
  }

  #dropUnlisted(store: Store, isListed: (copy: Copy) => boolean): void {
    for (const shuffle of [...store.shuffles.values()]) {
      const id = parseId(shuffle.id)!;
      const ours = id.state === this.state && id.counter <= this.#issued;
      if (ours && shuffle.copies.size === 0) store.deleteShuffle(shuffle);
      for (const copy of [...shuffle.copies.values()].filter((one) => !isListed(one))) {
        if (ours) store.dropCopy(copy);
        else copy.seal();
      }
    }
    void store.scrubUnchecked();
  }

  #store(id: string): Store | undefined {
    return this.stores.find((store) => store.id === id);
  }
}

/** A copy in a directory that has not been read is not empty, but unknown. */
export function checkLoaded(copy: Copy): Copy {
  const { loaded, directory, health } = copy.shuffle.store;
  if (loaded) return copy;
  throw new ShoalError('UNAVAILABLE', `directory ${directory.base} has failed: ${health.problem}`);
}
