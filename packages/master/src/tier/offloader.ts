import { groupBy } from '#common/collections';
import { hasCode, messageOf } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { nameObject } from '#common/remote/object-names';
import type { Log } from '../events.ts';
import type { Locations } from '../shuffles/locations.ts';
import type { Catalog } from '../state/catalog.ts';
import type { LocationState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import { LONG_COMMAND_MS } from '../workers/worker-session.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';
import type { Sweeper } from './sweeper.ts';
import type { TierHealth } from './tier-health.ts';

/** A deadline that passes in mid-object wastes no more than about this. */
const OBJECT_BYTES = 256 * MIB;
const MAX_OBJECT_COPIES = 1024;
/** A thread writes one object at a time, and has the next at hand. */
const QUEUED_PER_STORE = 2;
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
  /** An upload has ended, either way. */
  readonly ended: () => void;
}

/** Has locations written to the object store. Each is recorded once its object is complete, and only then dropped. */
export class Offloader {
  readonly #parts: OffloaderParts;
  readonly #running = new Set<LocationState>();
  /** Each store has here its number of uploads. */
  readonly #uploads = new Map<string, number>();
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

  /** Says whether this copy can stand for its location, once the store works. Copies that may differ cannot. */
  mayYetTake(location: LocationState, store: string): boolean {
    const { tracker, tier } = this.#parts;
    const worker = tracker.ownerOf(store);
    if (!tier.on || !worker?.serves(store) || !worker.tier || location.object) return false;
    return !location.uneven || this.#isAlone(location, store);
  }

  /** Starts on as many of these locations as it can. With `keep`, their copies stay as a cache. */
  take(store: string, locations: readonly LocationState[], keep: boolean): void {
    const waiting = locations.filter((one) => !this.#running.has(one) && this.canTake(one, store));
    for (const [shuffle, own] of groupBy(waiting, (one) => one.shuffle)) {
      const held = shuffle.locations.flat().filter(({ stores }) => stores.includes(store)).length;
      const meanBytes = (shuffle.usage.get(store)?.occupiedBytes ?? 0) / held;
      const objects = Math.max(1, Math.floor((own.length * meanBytes) / OBJECT_BYTES));
      const count = Math.min(MAX_OBJECT_COPIES, Math.ceil(own.length / objects));
      while (own.length > 0) if (!this.start(store, own.splice(0, count), keep)) return;
    }
  }

  /** Writes these locations of one shuffle as one object. It gives false if the store must wait. */
  start(store: string, locations: readonly LocationState[], keep: boolean): boolean {
    const { tracker, uptime } = this.#parts;
    const worker = tracker.ownerOf(store)!;
    const uploads = this.#uploads.get(store) ?? 0;
    if (uploads >= QUEUED_PER_STORE || uptime.now() < (this.#retryAt.get(worker) ?? 0)) return false;
    this.#uploads.set(store, uploads + 1);
    for (const location of locations) this.#running.add(location);
    void this.#upload(worker, store, locations, keep).finally(() => {
      for (const location of locations) this.#running.delete(location);
      if (this.#uploads.get(store) === 1) this.#uploads.delete(store);
      else this.#uploads.set(store, this.#uploads.get(store)! - 1);
      this.#parts.ended();
    });
    return true;
  }

  /** Takes copies off a location that is in an object. */
  uncache(location: LocationState, stores: readonly string[]): void {
    const { catalog, tracker } = this.#parts;
    catalog.updateLocation(location, { stores: location.stores.filter((one) => !stores.includes(one)) });
    for (const store of stores)
      tracker.ownerOf(store)?.session?.tell({ drop: { keys: [keyOf(location, store)] } });
  }

  /** Takes off their lists the copies that this worker, or its failed directories, keep beside an object. */
  uncacheOn(worker: KnownWorker, which: 'all' | 'failed' = 'all'): void {
    for (const { id, health } of worker.stores) {
      if (which === 'failed' && health !== 'failed') continue;
      for (const location of this.#parts.catalog.copies.locationsOn(id))
        if (location.object) this.uncache(location, [id]);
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
    const alone = [...all.keys()].filter((index) => this.#isAlone(all[index]!, store));
    sweeper.expected.add(object);
    locations.seal(all);
    try {
      const offload = { keys: all.map((location) => keyOf(location, store)), object, alone };
      const { offloadedBytes } = await worker.session!.ask({ offload }, LONG_COMMAND_MS);
      this.#note(undefined);
      for (const [index, location] of all.entries()) {
        // A copy that has come back may have what this one lacked.
        if (shuffle.deleted || (alone.includes(index) && !this.#isAlone(location, store))) continue;
        catalog.recordObject(location, object, offloadedBytes[index]!);
        if (!keep) this.uncache(location, location.stores);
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
