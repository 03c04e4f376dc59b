import { ShoalError } from '#common/errors';
import { partitionsOf } from '#common/protocol/ids';
import type { Affinity, ShuffleShape } from '#common/protocol/messages';
import type { Random } from '#common/runtime/random';
import type { Catalog } from '../state/catalog.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import { distanceFromHint, hasTags } from './affinity.ts';
import { type Candidate, Placement, type PlacementRequest } from './placement.ts';

/** Applies placement to the cluster as it is now, and says why when there is no place. */
export class Placer {
  readonly #catalog: Catalog;
  readonly #tracker: WorkerTracker;
  readonly #random: Random;

  constructor(catalog: Catalog, tracker: WorkerTracker, random: Random) {
    this.#catalog = catalog;
    this.#tracker = tracker;
    this.#random = random;
  }

  /** Those that take new data, of a shuffle with this affinity. */
  usable(affinity: Affinity | null = null): KnownWorker[] {
    return this.#tracker.all().filter((worker) => {
      const { leaving, excluded } = this.#tracker.marksOf(worker);
      return worker.session && !leaving && !excluded && hasTags(worker.registration, affinity);
    });
  }

  candidates(affinity: Affinity | null = null): Candidate[] {
    return this.usable(affinity).flatMap(this.#candidatesOn.bind(this));
  }

  begin(candidates: readonly Candidate[]): Placement {
    return new Placement(candidates, () => this.#random.fraction());
  }

  /** Begins to place new locations. A worker whose decommission waits for a replacement takes second copies meanwhile. */
  beginFor({ affinity, copies }: Pick<ShuffleShape, 'affinity' | 'copies'>): Placement {
    const candidates = this.candidates(affinity);
    if (copies === 1 || new Set(candidates.map(({ worker }) => worker)).size !== 1)
      return this.begin(candidates);
    const waiting = this.#tracker.all().filter((worker) => {
      const { leaving, forced, excluded } = this.#tracker.marksOf(worker);
      const stays = leaving && !forced && !excluded && this.#tracker.copiesOn(worker) > 0;
      return stays && worker.session && hasTags(worker.registration, affinity);
    });
    return this.begin([...candidates, ...waiting.flatMap(this.#candidatesOn.bind(this))]);
  }

  /** The stores for a new location of one range. */
  place(
    placement: Placement,
    shape: Omit<ShuffleShape, 'id'>,
    range: number,
    avoided: Pick<PlacementRequest, 'avoid' | 'avoidFirst'> = {},
  ): string[] {
    if (placement.workers < shape.minCopies) throw this.#noWorkers(placement.workers, shape);
    const { from, to } = partitionsOf(shape, range);
    const chosen = placement.choose({
      copies: shape.copies,
      slots: to - from,
      ...avoided,
      hintDistance: distanceFromHint(shape.affinity),
    });
    const isCutOff = placement.hasBrokenLinks && chosen.length > 0;
    if (isCutOff && chosen.length < shape.minCopies) {
      const need = `rss.push.data.minCopies is ${shape.minCopies}`;
      throw new ShoalError('UNAVAILABLE', `${need}, and the workers cannot reach each other`);
    }
    // Too few workers, or too few that reach each other, lowers the number of copies. Too few slots does not.
    if (!isCutOff && chosen.length < Math.min(shape.copies, placement.workers)) {
      const need = `${shape.partitions} partitions in ${shape.copies === 1 ? 'one copy' : 'two copies'}`;
      throw new ShoalError('NO_CAPACITY', `too few slots are free under rss.worker.numSlots for ${need}`);
    }
    return chosen.map(({ store }) => store);
  }

  #candidatesOn(worker: KnownWorker): Candidate[] {
    const { slotsPerStore, maxSlots, host, hostId, rack, tags } = worker.registration;
    const workerSlotsLeft = maxSlots > 0 ? maxSlots - this.#tracker.slotsUsedOn(worker) : Infinity;
    return worker.stores
      .filter(({ health }) => health === 'healthy')
      .map(({ id, kind, freeBytes, storedBytes, writeSpeed, poolUsedBytes, poolBytes, incarnation }) => ({
        // After a leading spread V8 would give each candidate a shape of its own, and slow every look at one.
        store: id,
        worker: worker.id,
        workerSlotsLeft,
        kind,
        freeBytes,
        storedBytes,
        writeSpeed,
        host,
        hostId,
        rack,
        tags,
        incarnation,
        unreachable: worker.unreachable,
        slots: slotsPerStore,
        slotsUsed: this.#catalog.copies.slotsUsed(id),
        load: Math.min(poolUsedBytes / Math.max(poolBytes, 1), 1),
      }));
  }

  /** UNAVAILABLE while a worker may still come back or recover, which callers wait longer for. */
  #noWorkers(usable: number, { minCopies, affinity }: Omit<ShuffleShape, 'id'>): ShoalError {
    const workers = this.#tracker
      .all()
      .filter(({ lost, registration }) => !lost && hasTags(registration, affinity));
    if (workers.length === 0 && affinity?.tags.length)
      return new ShoalError(
        'NO_CAPACITY',
        `no worker has the tags ${JSON.stringify(affinity.tags)} (rss.worker.tags)`,
      );
    const stores = workers.filter(({ session }) => session).flatMap(({ stores }) => stores);
    const reasons = workers.flatMap((worker) => {
      if (!worker.session) return [`${worker.name} is unreachable`];
      if (this.#tracker.isLeaving(worker)) return [`${worker.name} is being decommissioned`];
      if (this.#tracker.marksOf(worker).excluded) return [`${worker.name} is excluded`];
      const unfit = worker.stores.filter(({ health }) => health !== 'healthy');
      return unfit.map(({ path, health, problem }) => `${path} on ${worker.name} is ${health}: ${problem}`);
    });
    let headline = workers.length === 0 ? 'no workers are registered with the master' : 'no worker is usable';
    if (usable > 0) headline = `rss.push.data.minCopies is ${minCopies}, and only ${usable} worker is usable`;
    if (stores.length > 0 && stores.every(({ health }) => health === 'full'))
      headline = 'the cluster is full';
    const passing =
      workers.some(({ session }) => !session) ||
      stores.some(({ health }) => ['slow', 'unresponsive'].includes(health));
    const message = reasons.length > 0 ? `${headline} (${reasons.slice(0, 4).join('; ')})` : headline;
    return new ShoalError(passing ? 'UNAVAILABLE' : 'NO_CAPACITY', message);
  }
}
