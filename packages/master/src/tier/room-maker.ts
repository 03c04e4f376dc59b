import { getOrAdd, groupBy } from '#common/collections';
import type { CopyKeys } from '#common/protocol/messages';
import type { Placer } from '../placement/placer.ts';
import type { Locations } from '../shuffles/locations.ts';
import type { Catalog } from '../state/catalog.ts';
import { isInStore, isWritten, type LocationState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import type { Offloader } from './offloader.ts';
import type { TierHealth } from './tier-health.ts';

/** A new epoch makes reads a little slower, so writers first wait this long for their store to have room again. */
const FULL_MS = 1000;

interface RoomParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly placer: Placer;
  readonly locations: Locations;
  readonly offloader: Offloader;
  readonly tier: TierHealth;
  readonly uptime: Uptime;
}

/** With the tier on, a full store holds its writers back. This makes room in it, or sends them where there is some. */
export class RoomMaker {
  readonly #parts: RoomParts;
  #fullSince = new Map<string, number>();

  constructor(parts: RoomParts) {
    this.#parts = parts;
  }

  /** A worker has named its cold copies. */
  offered(worker: KnownWorker, cold: readonly CopyKeys[]): void {
    const { offloader, placer } = this.#parts;
    for (const [store = '', choices] of groupBy(cold, ({ keys }) => keys[0]?.store)) {
      if (this.#parts.tracker.ownerOf(store) !== worker || offloader.isBusy(store)) continue;
      // It is no shortage that a memory directory is full while disks have room.
      if (worker.report(store).kind === 'memory' && placer.candidates().some(({ kind }) => kind !== 'memory'))
        continue;
      choices.some((choice) => this.#moveOut(store, choice));
    }
  }

  tick(): void {
    const { catalog, tracker, placer, locations, tier, uptime } = this.#parts;
    if (!tier.on) return;
    const before = this.#fullSince;
    this.#fullSince = new Map();
    const blocked = tracker.all().flatMap(({ stores }) =>
      stores.flatMap((report) => {
        if (report.health !== 'full') return [];
        const since = getOrAdd(this.#fullSince, report.id, () => before.get(report.id) ?? uptime.now());
        if (uptime.now() - since < FULL_MS && report.kind !== 'memory') return [];
        return catalog.copies
          .locationsOn(report.id)
          .flatMap((location) => (location.sealed ? [] : { location, report }));
      }),
    );
    for (const [shuffle, own] of groupBy(blocked, ({ location }) => location.shuffle)) {
      const hasRoom = !isWritten(shuffle) && placer.hasRoomFor(shuffle.shape);
      locations.seal(
        own.flatMap(({ location, report }) => (hasRoom || !placer.willHaveRoom(report) ? location : [])),
      );
    }
  }

  /** Gives false if the store's next choice should be tried. */
  #moveOut(store: string, { keys }: CopyKeys): boolean {
    const { catalog, offloader } = this.#parts;
    const named = keys.map((key) => catalog.location(key));
    const listed = named.filter((one): one is LocationState => one?.stores.includes(store) ?? false);
    // A drop is on its way to the worker, which then looks again.
    if (named.some((one) => one?.object && !listed.includes(one))) return true;
    const cached = listed.filter(isInStore);
    for (const location of cached) offloader.uncache(location, [store]);
    if (cached.length > 0) return true;
    const idle = listed.filter((one) => !offloader.isRunning(one));
    // Other stores' uploads will free most of this, and the rest, with its newly opened locations, would make a small object.
    if (idle.length < listed.length && 2 * idle.filter(({ sealed }) => sealed).length <= listed.length)
      return true;
    const fit = idle.filter((one) => one.shuffle === idle[0]!.shuffle && offloader.canTake(one, store));
    return fit.length > 0 && offloader.moveOut(store, fit);
  }
}
