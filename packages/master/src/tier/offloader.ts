import { groupBy } from '#common/collections';
import { hasCode, messageOf } from '#common/errors';
import { MAX_OBJECT_COPIES, OBJECT_BYTES, SMALL_OBJECT_BYTES } from '#common/protocol/limits';
import { nameObject } from '#common/remote/object-names';
import type { Log } from '../events.ts';
import type { Locations } from '../shuffles/locations.ts';
import type { Catalog } from '../state/catalog.ts';
import { isInStore, type LocationState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import { LONG_COMMAND_MS } from '../workers/worker-session.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';
import type { Sweeper } from './sweeper.ts';
import type { TierHealth } from './tier-health.ts';

/** A thread writes one large object at a time, and has the next at hand. Small ones count for this share. */
const QUEUED_PER_STORE = 2;
const SMALL_SHARE = 1 / 16;
const RETRY_MS = 1000;
/** After this long a failed upload no longer counts against the store. */
const FORGIVE_MS = 30_000;

interface OffloaderParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly locations: Locations;
  readonly tier: TierHealth;
  readonly sweeper: Sweeper | undefined;
  readonly uptime: Uptime;
  readonly log: Log;
  /** The last of a store's uploads has ended, either way. */
  readonly ended: () => void;
}

/** Has locations written to the object store. Each is recorded once its object is complete, and only then dropped. */
export class Offloader {
  readonly #parts: OffloaderParts;
  readonly #running = new Set<LocationState>();
  /** Each store has here how many uploads it has been sent, and the objects that it should write next. */
  readonly #uploads = new Map<string, number>();
  readonly #backlogs = new Map<string, LocationState[][]>();
  readonly #retryAt = new WeakMap<KnownWorker, number>();
  #failedAt = Infinity;

  constructor(parts: OffloaderParts) {
    this.#parts = parts;
  }

  isRunning(location: LocationState): boolean {
    return this.#running.has(location);
  }

  isBusy(store: string): boolean {
    return this.#uploads.has(store);
  }

  canTake(location: LocationState, store: string): boolean {
    const { tracker, tier } = this.#parts;
    return this.mayYetTake(location, store) && !location.opening && tier.takesFrom(tracker.ownerOf(store)!);
  }

  /** Says whether this copy can go, once the store works. Copies that may differ are topped up first, unless time is short. */
  mayYetTake(location: LocationState, store: string): boolean {
    const { tracker, tier } = this.#parts;
    const worker = tracker.ownerOf(store);
    if (!tier.on || !worker?.serves(store) || !worker.tier || location.object) return false;
    if (location.shuffle.deleted || !location.stores.includes(store)) return false;
    return (
      !location.uneven || this.#isAlone(location, store) || (worker.departing && this.#hasAway(location))
    );
  }

  /** Has these locations written in turn, in place of any that were waiting. Their copies stay as a cache. */
  take(store: string, locations: readonly LocationState[]): void {
    const backlog = [...groupBy(locations, (one) => one.shuffle).values()].flatMap((own) => {
      const objects = Math.max(1, Math.floor(estimateBytes(store, own) / OBJECT_BYTES));
      const count = Math.min(MAX_OBJECT_COPIES, Math.ceil(own.length / objects));
      return Array.from({ length: Math.ceil(own.length / count) }, (_, at) =>
        own.slice(at * count, (at + 1) * count),
      );
    });
    this.#backlogs.set(store, backlog);
    this.#startBacklog(store);
  }

  /** Writes these locations of one shuffle as one object, and drops their copies. It gives false if the store must wait. */
  moveOut(store: string, locations: readonly LocationState[]): boolean {
    if (!this.#mayStart(store)) return false;
    this.#start(store, locations, false);
    return true;
  }

  /** Takes copies off a location that has an object. */
  uncache(location: LocationState, stores: readonly string[]): void {
    const { catalog, tracker } = this.#parts;
    const left = location.stores.filter((one) => !stores.includes(one));
    catalog.updateLocation(location, { stores: left, uneven: location.uneven && left.length > 0 });
    for (const store of stores) {
      tracker.ownerOf(store)?.session?.tell({ drop: { keys: [keyOf(location, store)] } });
      // Until its worker reports again, the copy would count towards quotas beside the object.
      const usage = location.shuffle.usage.get(store);
      if (usage) usage.bytes = Math.max(0, usage.bytes - location.offloadedBytes);
    }
  }

  /** Takes off their lists the copies that this worker, or its failed directories, keep beside an object. */
  uncacheOn(worker: KnownWorker, which: 'all' | 'failed' = 'all'): void {
    const { catalog, tracker } = this.#parts;
    for (const { id, health } of worker.stores) {
      if (which === 'failed' && health !== 'failed') continue;
      for (const location of catalog.copies.locationsOn(id))
        if (isInStore(location) || (location.object && tracker.isWrittenOff(id)))
          this.uncache(location, [id]);
    }
  }

  tick(): void {
    const { catalog, tracker, tier, uptime } = this.#parts;
    if (uptime.now() - this.#failedAt > FORGIVE_MS && this.#uploads.size === 0) this.#note(undefined);
    if (!tier.on) return;
    // A master that is away when the disks fill must not keep the first object from being recorded.
    if (tier.working) catalog.raiseFormat();
    for (const worker of tracker.all())
      this.uncacheOn(worker, worker.lost || tracker.isLeaving(worker) ? 'all' : 'failed');
  }

  #mayStart(store: string): boolean {
    const { tracker, uptime } = this.#parts;
    const worker = tracker.ownerOf(store);
    const isRested = worker !== undefined && uptime.now() >= (this.#retryAt.get(worker) ?? 0);
    return isRested && (this.#uploads.get(store) ?? 0) < QUEUED_PER_STORE;
  }

  /** The other copy's worker may have taken some of them meanwhile. */
  #startBacklog(store: string): void {
    const backlog = this.#backlogs.get(store) ?? [];
    while (backlog.length > 0 && this.#mayStart(store)) {
      const next = backlog.pop()!.filter((one) => !this.#running.has(one) && this.canTake(one, store));
      if (next.length > 0) this.#start(store, next, true);
    }
    if (!this.isBusy(store)) this.#backlogs.delete(store);
  }

  #start(store: string, locations: readonly LocationState[], keep: boolean): void {
    const share = estimateBytes(store, locations) < SMALL_OBJECT_BYTES ? SMALL_SHARE : 1;
    this.#uploads.set(store, (this.#uploads.get(store) ?? 0) + share);
    for (const location of locations) this.#running.add(location);
    void this.#upload(this.#parts.tracker.ownerOf(store)!, store, locations, keep).finally(() => {
      for (const location of locations) this.#running.delete(location);
      this.#uploads.set(store, this.#uploads.get(store)! - share);
      if (this.#uploads.get(store) === 0) this.#uploads.delete(store);
      this.#startBacklog(store);
      if (!this.isBusy(store)) this.#parts.ended();
    });
  }

  #hasAway({ stores }: LocationState): boolean {
    const { tracker } = this.#parts;
    return stores.some((store) => !tracker.isWrittenOff(store) && !tracker.ownerOf(store)?.serves(store));
  }

  #isAlone({ stores }: LocationState, store: string): boolean {
    return stores.every((other) => other === store || this.#parts.tracker.isWrittenOff(other));
  }

  #note(problem: string | undefined): void {
    this.#failedAt = problem === undefined ? Infinity : this.#parts.uptime.now();
    this.#parts.tier.note('upload', problem);
  }

  async #upload(
    worker: KnownWorker,
    store: string,
    all: readonly LocationState[],
    keep: boolean,
  ): Promise<void> {
    const { catalog, locations, uptime, log } = this.#parts;
    const sweeper = this.#parts.sweeper!;
    const { shuffle } = all[0]!;
    const object = nameObject({ application: shuffle.shape.application, stamp: catalog.stamp() });
    const alone = [...all.keys()].filter((index) => all[index]!.uneven || this.#isAlone(all[index]!, store));
    sweeper.expected.add(object);
    locations.seal(all);
    try {
      const offload = { keys: all.map((location) => keyOf(location, store)), object, alone };
      const { offloadedBytes } = await worker.session!.ask({ offload }, LONG_COMMAND_MS);
      this.#note(undefined);
      for (const [index, location] of all.entries()) {
        if (shuffle.deleted) break;
        // The other copies may have what this one lacked.
        const uneven = alone.includes(index) && !this.#isAlone(location, store);
        catalog.updateLocation(location, { object, offloadedBytes: offloadedBytes[index]!, uneven });
        if (uneven || !keep) this.uncache(location, uneven ? [store] : location.stores);
      }
    } catch (error) {
      this.#retryAt.set(worker, uptime.now() + RETRY_MS);
      const subject = { shuffle: shuffle.shape.id, worker: worker.id };
      if (hasCode(error, 'NO_CAPACITY')) this.#note(messageOf(error));
      else log.debug(subject, `an upload will be tried again: ${messageOf(error)}`);
    } finally {
      sweeper.expected.delete(object);
      if (shuffle.deleted || !shuffle.objects.has(object)) sweeper.sweepSoon();
    }
  }
}

/** The master knows only what a store holds of a whole shuffle. */
function estimateBytes(store: string, locations: readonly LocationState[]): number {
  const { shuffle } = locations[0]!;
  const held = shuffle.locations.flat().filter(({ stores }) => stores.includes(store)).length;
  return ((shuffle.usage.get(store)?.occupiedBytes ?? 0) * locations.length) / Math.max(1, held);
}
