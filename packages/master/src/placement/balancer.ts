import { groupBy, sum } from '#common/collections';
import { messageOf } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import type { Usage } from '#common/protocol/messages';
import type { Log } from '../events.ts';
import type { Locations } from '../shuffles/locations.ts';
import type { Catalog } from '../state/catalog.ts';
import { isWritten, type LocationState, type ShuffleState } from '../state/entities.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import { distanceFromHint } from './affinity.ts';
import type { Placer } from './placer.ts';

/** A shuffle that takes this much is hot enough to be worth new epochs, which make its reads a little slower. */
const HOT_BYTES = 8 * MIB;

interface BalancerParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly placer: Placer;
  readonly locations: Locations;
  readonly log: Log;
}

/** Gives workers that have joined their share of what busy shuffles have yet to write. No data is moved. */
export class Balancer {
  readonly #parts: BalancerParts;
  readonly #bytesAtLastLook = new WeakMap<ShuffleState, number>();

  constructor(parts: BalancerParts) {
    this.#parts = parts;
  }

  reported({ shuffles }: Usage): void {
    for (const { shuffle: id } of shuffles) {
      const shuffle = this.#parts.catalog.shuffles.get(id);
      if (!shuffle || isWritten(shuffle)) continue;
      const bytes = sum(shuffle.usage.values(), (one) => one.bytes);
      // What workers hold also falls while a shuffle is busy, when its data moves out.
      if (Math.abs(bytes - (this.#bytesAtLastLook.get(shuffle) ?? 0)) < HOT_BYTES) continue;
      this.#bytesAtLastLook.set(shuffle, bytes);
      this.#spread(shuffle);
    }
  }

  #spread(shuffle: ShuffleState): void {
    const { catalog, tracker, placer, locations, log } = this.#parts;
    if (tracker.changedAt < shuffle.spreadAt) return;
    const open = shuffle.locations.map((epochs) => epochs.at(-1)!).filter(({ sealed }) => !sealed);
    const holders = new Set(open.flatMap(({ stores }) => stores.map((store) => tracker.ownerOf(store))));
    const hintDistance = distanceFromHint(shuffle.shape.affinity);
    const usable = placer.usable(shuffle.shape.affinity);
    const nearest = Math.min(...usable.map(({ registration }) => hintDistance(registration)));
    const fit = usable.filter(({ registration }) => hintDistance(registration) === nearest);
    const joined = fit.filter((worker) => worker.admittedAt > shuffle.spreadAt && !holders.has(worker));
    shuffle.spreadAt = catalog.stamp();
    const moving = this.#busiest(open, Math.floor((open.length * joined.length) / Math.max(1, fit.length)));
    if (moving.length === 0) return;
    const failed = moving.map(({ range, epoch }) => ({ range, epoch }));
    const avoid = usable.filter((worker) => !joined.includes(worker)).map(({ id }) => id);
    locations.revive(shuffle, { shuffle: shuffle.shape.id, failed, avoid }).catch((error: unknown) => {
      // Its writers revive what is sealed.
      log.debug({ shuffle: shuffle.shape.id }, `not spread to new workers: ${messageOf(error)}`);
    });
  }

  /** One at a time, from whichever worker has the most first copies. */
  #busiest(open: readonly LocationState[], count: number): LocationState[] {
    const byWorker: Map<KnownWorker | undefined, LocationState[]> = groupBy(open, ({ stores }) =>
      this.#parts.tracker.ownerOf(stores[0]!),
    );
    const piles = [...byWorker.values()];
    return Array.from({ length: count }, () => piles.sort((a, b) => b.length - a.length)[0]!.pop()!);
  }
}
