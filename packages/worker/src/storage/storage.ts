import { hasCode, messageOf, ShoalError } from '#common/errors';
import type { Meter } from '#common/metrics';
import type { Batch } from '#common/protocol/batch';
import { parseId } from '#common/protocol/ids';
import { MAX_COPY_ATTEMPTS } from '#common/protocol/limits';
import {
  type CopyKey,
  type Interval,
  required,
  type ShuffleUsage,
  type TierReport,
} from '#common/protocol/messages';
import { parseObjectName } from '#common/remote/object-names';
import type { ObjectStore } from '#common/remote/object-store';
import type { Timer } from '#common/runtime/clock';
import type { Part } from '#common/runtime/network';
import { ignore, within } from '#common/runtime/waiting';
import { Attempts } from './copies/attempts.ts';
import type { Copy, Role } from './copies/copy.ts';
import { partsOf } from './file-parts.ts';
import { gaugeStores } from './gauges.ts';
import { IndexMemory } from './index/index-memory.ts';
import type { Sums } from './index/partition-sizes.ts';
import type { Selection } from './index/selection.ts';
import type { Directory } from './medium/directory.ts';
import { cannotUse } from './medium/lock-directories.ts';
import type { Reservation, ReserveRequest } from './pool/arena.ts';
import { copyPooled, type Plan, readChecked, readPieces } from './read-batches.ts';
import { type Report, Store, type StoreEvents, type StoreOptions } from './store.ts';
import { type Incoming, StoredShuffle } from './stored-shuffle.ts';
import { coldCopies } from './tier/cold-copies.ts';
import type { Loans } from './tier/read-ahead.ts';
import type { StoredObject } from './tier/stored-object.ts';
import { Tier } from './tier/tier.ts';
import { startUpkeep, type UpkeepOptions } from './upkeep/upkeep.ts';

const NO_TIER = new ShoalError('UNAVAILABLE', 'this worker has no rss.storage.remote');

export interface StorageOptions extends StoreOptions, UpkeepOptions {
  readonly meter: Meter;
  readonly syncTimeoutMs: number;
  readonly indexBytes: number;
  /** Whether the storage starts without a directory whose disk is at fault. */
  readonly toleratesFailed: boolean;
  readonly remote?: ObjectStore | undefined;
  readonly remoteCacheBytes: number;
}

interface StorageEvents extends StoreEvents {
  /** The master should hear at once of a change in the tier, or in what should move out to it. */
  readonly tierChanged: () => void;
}

/** Callers outside the core may look at a copy, and change it only through `Storage`. */
export interface CopyView extends Pick<
  Copy,
  | 'id'
  | 'key'
  | 'place'
  | 'partitions'
  | 'role'
  | 'sealed'
  | 'dropped'
  | 'needsTopUp'
  | 'unchecked'
  | 'holdings'
> {
  readonly attempts: Omit<Attempts, 'findOrAdd' | 'discard'>;
  readonly streams: Readonly<Omit<Copy['streams'], 'record' | 'remove' | 'scrubbed' | 'clear'>>;
  readonly counted: Readonly<Pick<Copy['counted'], 'includes' | 'costOf' | 'version' | 'sizeBytes'>>;
}

/** Holds the copies of one thread's stores. This is the core's whole interface, and it knows no frame or socket. */
export class Storage {
  readonly #stores: ReadonlyMap<string, Store>;
  readonly #options: StorageOptions;
  readonly #events: StorageEvents;
  readonly #tier: Tier | undefined;
  #timers: Timer[] | undefined;
  #masterState: string | undefined;

  constructor(directories: readonly Directory[], options: StorageOptions, events: StorageEvents) {
    this.#options = options;
    this.#events = events;
    // Every store changes its health as it opens, which is news only if it does not end healthy.
    const healthChanged = (report: Report): void => this.#timers && events.healthChanged(report);
    const indexMemory = new IndexMemory(options.indexBytes);
    const attemptsOf = (shuffle: string): Attempts => this.#holding(shuffle)[0]?.attempts ?? new Attempts();
    const stores = directories.map(
      (directory) =>
        new Store(directory, { ...options, indexMemory, attemptsOf }, { ...events, healthChanged }),
    );
    this.#stores = new Map(stores.map((store) => [store.id, store]));
    const { remote: store, remoteCacheBytes: cacheBytes, logs } = options;
    this.#tier =
      store && new Tier({ ...options, store, cacheBytes, log: logs.files, changed: events.tierChanged });
    gaugeStores(options.meter, stores, indexMemory);
  }

  // ---- Life

  /** Recovers what the directories hold, and starts the upkeep. */
  async start(): Promise<void> {
    const open = async ({ health, medium }: Store): Promise<void> => {
      const obstacle = await health.check();
      if (hasCode(obstacle, 'UNSUPPORTED')) throw obstacle!;
      if (obstacle || (health.state === 'failed' && !this.#options.toleratesFailed))
        throw cannotUse(medium.name, obstacle?.message ?? health.problem);
    };
    await Promise.all(this.#all().map(open)).catch(async (error: unknown) => {
      this.#tier?.close();
      await Promise.allSettled(this.#all().map(({ directory }) => directory.unlock()));
      throw error;
    });
    this.#timers = this.#all().flatMap((store) => startUpkeep(store, () => this.#masterState, this.#options));
    for (const report of this.reports()) if (report.health !== 'healthy') this.#events.healthChanged(report);
  }

  /** Closes every store that can be closed, and then reports those that could not. */
  async close(): Promise<void> {
    const { clock, syncTimeoutMs } = this.#options;
    for (const timer of this.#timers ?? []) timer.cancel();
    this.#tier?.close();
    const problems: string[] = [];
    const close = async (store: Store): Promise<void> => {
      await within(clock, syncTimeoutMs, 'the last flush', store.close()).catch((error: unknown) => {
        problems.push(`${store.medium.name}: ${messageOf(error)}`);
      });
      await store.directory.unlock();
    };
    await Promise.all(this.#all().map(close));
    if (problems.length > 0)
      throw new ShoalError('UNAVAILABLE', `not everything was saved in ${problems.join('; ')}`);
  }

  /** Writes out what is in the pools, without a sync. */
  async flush(): Promise<void> {
    await Promise.allSettled(
      this.#all().flatMap(({ shuffles }) => [...shuffles.values()].map(({ flush }) => flush())),
    );
  }

  // ---- Copies

  find({ shuffle, range, epoch, store }: CopyKey): CopyView | undefined {
    return this.#stores.get(store)?.shuffles.get(shuffle)?.find(range, epoch);
  }

  /** Gives a copy that can be read. One that is absent has moved, and is never taken to be empty. */
  get(field: CopyKey | null): CopyView {
    const key = required(field, 'key');
    const copy = this.find(key);
    const name = `range ${key.range}, epoch ${key.epoch} of shuffle ${key.shuffle}`;
    if (!copy) throw new ShoalError('NOT_FOUND', `the copy of ${name} has moved, or was deleted`);
    const { loaded, health } = this.#storeOf(copy);
    if (!loaded) throw new ShoalError('UNAVAILABLE', `directory ${copy.place} has failed: ${health.problem}`);
    return copy;
  }

  /** Gives the same, or with an object's name for its store, the copy in that object. */
  async open(key: CopyKey | null): Promise<CopyView> {
    return this.#tierOf(key)?.open(key!) ?? this.get(key);
  }

  /** Names the medium of a copy, and opens nothing. Reads of one medium must not wait for those of another. */
  placeOf(key: CopyKey | null): string {
    return this.#tierOf(key)?.name ?? this.get(key).place;
  }

  /** Finds or makes a copy. With no role it is sealed. */
  assign(key: CopyKey, partitions: Interval, role: Role | undefined): CopyView {
    const store = this.#stores.get(key.store);
    if (!store) throw new ShoalError('NOT_FOUND', `this worker has no store ${key.store}`);
    // The id names a folder.
    if (!parseId(key.shuffle)) throw new ShoalError('INVALID_ARGUMENT', 'a shuffle id is malformed');
    const copy = store.findOrCreate(key.shuffle).findOrCreate(key.range, key.epoch);
    copy.assign(partitions, role);
    return copy;
  }

  seal(copy: CopyView): void {
    (copy as Copy).seal();
    this.#shuffleOf(copy).sizes.forget(copy as Copy);
  }

  drop(copy: CopyView): void {
    const store = this.#storeOf(copy);
    const isUrgent = this.#tier !== undefined && (store.short || store.freeing);
    store.drop(this.#shuffleOf(copy), [copy as Copy]);
    if (isUrgent) void store.freeNow().then(() => store.freeing || this.#events.tierChanged());
  }

  dropShuffle(id: string): void {
    this.#tier?.forget(id);
    for (const store of this.#all()) if (store.shuffles.has(id)) store.drop(store.shuffles.get(id)!);
  }

  /** Forgets an attempt that can never win. */
  discard(shuffle: string, id: Uint8Array): void {
    const holding = this.#holding(shuffle);
    const attempt = holding[0]?.attempts.find(id) ?? -1;
    if (attempt < 0) return;
    holding[0]!.attempts.discard(attempt);
    for (const stored of holding) stored.discard(attempt);
  }

  /** Drops the unlisted copies of shuffles that this master state issued. Other unlisted ones are sealed, and age out. */
  reconcile(state: string, issued: number, isListed: (copy: CopyView) => boolean): void {
    this.#masterState = state;
    for (const store of this.#all()) {
      for (const shuffle of [...store.shuffles.values()]) {
        const id = parseId(shuffle.id)!;
        const unlisted = shuffle.copies().filter((copy) => !isListed(copy));
        if (id.state === state && id.counter <= issued) store.drop(shuffle, unlisted);
        else for (const copy of unlisted) copy.seal();
      }
      void store.scrubUnchecked();
    }
  }

  // ---- Writing

  get maxReservationBytes(): number {
    return this.#all()[0]!.arena.maxReservationBytes;
  }

  /** Says why the copy's directory takes no more data, if it takes none. */
  refusal(copy: CopyView, sizeBytes: number): string | undefined {
    const { health } = this.#storeOf(copy);
    return health.admits(sizeBytes) ? undefined : `${copy.place} is ${health.state}: ${health.problem}`;
  }

  /** Says whether a copy whose directory is full will have room again, when cold data has moved out. */
  willHaveRoom(copy: CopyView): boolean {
    return this.#storeOf(copy).health.state === 'full' && this.#tier?.watch.state !== undefined;
  }

  /** Says why an append should wait for a flush. Many pushes may have been given room before any was counted. */
  congestion(copy: CopyView): string | undefined {
    const { flushQueue, space } = this.#storeOf(copy);
    if (flushQueue.hasTooManyBatches(this.#shuffleOf(copy))) return 'too many small batches await a flush';
    return space.overdrawn ? 'its disk is nearly full' : undefined;
  }

  /** Gives room in the pool at once, or else within `waitMs` while flushes make some. The caller releases it. */
  reserve(copy: CopyView, request: ReserveRequest, waitMs: number): ReturnType<Store['reserve']> {
    return this.#storeOf(copy).reserve(this.#shuffleOf(copy), request, waitMs);
  }

  /** Throws if the attempt has no stream in this copy yet, and the copy has as many as it may. */
  checkRoom({ streams }: CopyView, attempt: number): void {
    if (streams.count >= MAX_COPY_ATTEMPTS && streams.lengthOf(attempt) === 0)
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        `${MAX_COPY_ATTEMPTS} attempts may push to one location, and no more`,
      );
  }

  /** Keeps batches that lie in the reservation, the first at `position` of their stream. */
  append(copy: CopyView, incoming: Incoming, position: number, reservation: Reservation): void {
    const shuffle = this.#shuffleOf(copy);
    if (incoming.batches.length > 0) shuffle.append(copy as Copy, incoming, position, reservation);
    shuffle.touch();
    this.#storeOf(copy).flushQueue.pump();
  }

  /** The copy stops asking for a top-up, unless `fill` fails. */
  async topUp(copy: CopyView, fill: () => Promise<void>): Promise<void> {
    const wasNeeded = copy.needsTopUp;
    (copy as Copy).setNeedsTopUp(false);
    await fill().catch((error: unknown) => {
      if (wasNeeded) (copy as Copy).setNeedsTopUp(true);
      throw error;
    });
  }

  async sync(copy: CopyView): Promise<void> {
    const { clock, syncTimeoutMs } = this.#options;
    await within(clock, syncTimeoutMs, 'it', this.#shuffleOf(copy).sync()).catch((error: unknown) => {
      throw new ShoalError('UNAVAILABLE', `cannot sync ${copy.place}: ${messageOf(error)}`);
    });
  }

  // ---- The tier

  /** Writes sealed copies of one shuffle and store as one object. They stay until they are dropped. */
  async offload(copies: readonly CopyView[], name: string, signal: AbortSignal): Promise<void> {
    const shuffle = this.#shuffleOf(copies[0]!);
    if (!this.#tier) throw NO_TIER;
    if (!parseObjectName(name) || !copies.every((copy) => copy.sealed && this.#shuffleOf(copy) === shuffle))
      throw new ShoalError(
        'INVALID_ARGUMENT',
        'an object has a name, and sealed copies of one shuffle and store',
      );
    // Their segments can then go whole, which takes no holes and leaves no index behind.
    void shuffle.medium.roll(shuffle.id);
    await this.#tier.upload(shuffle, copies as Copy[], name, signal);
  }

  /** The state is that of a master that has the tier on. */
  useTierOf(state: string | undefined): void {
    this.#tier?.watch.follow(state);
  }

  tierReport(): TierReport | null {
    return this.#tier?.watch.report ?? null;
  }

  /** Gives choices of what to move out, for each store that is short of space. */
  cold(): CopyView[][] {
    if (!this.#tier?.watch.report.marker) return [];
    return this.#all().flatMap((store) => (store.short ? coldCopies(store.shuffles.values()) : []));
  }

  // ---- Reading

  /** Lists what the copy has in these partitions now, in the order of storage. It stops soon after `limit` batches. */
  plan(copy: CopyView, span: Interval, selection: Selection, limit?: number): Promise<Plan> {
    return this.#reading(copy, (shuffle) => shuffle.plan(copy as Copy, span, selection, limit));
  }

  /**
   * Gives the batches as they are stored, unchecked. They are put into `target`, which after a `TIMEOUT` may still be
   * written to. With `asFiles`, those that the kernel can send by itself are left where they are. With `loans`, so are
   * those in the tier's cache, until the caller has called each of them.
   */
  read(copy: CopyView, plan: Plan, target: Buffer, asFiles = false, loans?: Loans): Promise<Part[]> {
    return this.#reading(copy, async (holder) => {
      const pieces = copyPooled(plan, target);
      if (loans && !(holder instanceof StoredShuffle)) return holder.partsOf(pieces, target, loans);
      const parts = asFiles ? partsOf(pieces, target, this.#options.clock) : undefined;
      if (!parts) await readPieces(pieces, target);
      return parts ?? [target];
    });
  }

  /** Gives the batches whole. A damaged one gives undefined. New damage starts a scrub, which the caller may wait for. */
  readChecked(
    copy: CopyView,
    plan: Plan,
  ): Promise<{ batches: (Batch | undefined)[]; scrub?: Promise<void> }> {
    return this.#reading(copy, async (shuffle) => {
      const batches = await readChecked(shuffle, plan);
      if (batches.every((batch, row) => batch ?? shuffle.isDamaged(copy as Copy, plan, row)))
        return { batches };
      const scrub = this.scrub(copy);
      scrub.catch(ignore);
      return { batches, scrub };
    });
  }

  /** Reads the copy back, after which it claims only what is intact. */
  async scrub(copy: CopyView): Promise<void> {
    await this.#holderOf(copy).scrubber.scrub(copy as Copy);
  }

  // ---- Figures

  /** Gives the bytes that the counted attempts have in each of the copy's partitions. */
  async measure(copy: CopyView): Promise<number[]> {
    return this.#holderOf(copy).sizes.measure(copy as Copy);
  }

  /** Gives the same at once for an open copy, though they may be outdated. */
  runningSums(copy: CopyView): Readonly<Sums> | undefined {
    return this.#shuffleOf(copy).sizes.peek(copy as Copy);
  }

  usage(shuffle: string): ShuffleUsage[] {
    return this.#holding(shuffle).map((stored) => stored.usage());
  }

  reports(): Report[] {
    return this.#all().map((store) => store.report());
  }

  /** A stranded copy has batches that its disk cannot take, and a damaged one needs a top-up. */
  troubles(): Record<'stranded' | 'damaged', CopyView[]> {
    const blocked = this.#all().filter(({ flushQueue }) => flushQueue.backlog.blocked);
    return {
      stranded: blocked.flatMap((store) =>
        store.copies().filter((copy) => this.#shuffleOf(copy).pool.holds(copy)),
      ),
      damaged: this.#all().flatMap((store) => store.copies().filter(({ needsTopUp }) => needsTopUp)),
    };
  }

  /** Whether pushes wait for room while half of a pool is reserved for others that have not arrived whole. */
  get blockedByArrivals(): boolean {
    return this.#all().some(
      ({ arena, flushQueue }) =>
        arena.starved && arena.usedBytes - flushQueue.backlog.bytes >= arena.capacityBytes / 2,
    );
  }

  #all(): Store[] {
    return [...this.#stores.values()];
  }

  #holding(shuffle: string): StoredShuffle[] {
    return this.#all().flatMap((store) => store.shuffles.get(shuffle) ?? []);
  }

  #storeOf({ key }: CopyView): Store {
    return this.#stores.get(key.store)!;
  }

  #shuffleOf(copy: CopyView): StoredShuffle {
    if (copy.dropped) throw new ShoalError('NOT_FOUND', 'the copy has moved, or was deleted');
    return this.#storeOf(copy).shuffles.get(copy.key.shuffle)!;
  }

  #holderOf(copy: CopyView): StoredShuffle | StoredObject {
    return this.#tier?.holderOf(copy as Copy) ?? this.#shuffleOf(copy);
  }

  #tierOf(key: CopyKey | null): Tier | undefined {
    if (!key || this.#stores.has(key.store) || !parseObjectName(key.store)) return undefined;
    if (!this.#tier) throw NO_TIER;
    return this.#tier;
  }

  /** A failed read is the copy's trouble: the caller should try another, while this one is scrubbed. */
  async #reading<T>(copy: CopyView, read: (holder: StoredShuffle | StoredObject) => Promise<T>): Promise<T> {
    const shuffle = this.#holderOf(copy);
    if (shuffle instanceof StoredShuffle) shuffle.touch();
    try {
      return await read(shuffle);
    } catch (error) {
      if (error instanceof ShoalError) throw error;
      this.scrub(copy).catch(ignore);
      throw new ShoalError('UNAVAILABLE', `cannot read ${copy.place}: ${messageOf(error)}`);
    }
  }
}
