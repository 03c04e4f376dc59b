import { ShoalError } from '#common/errors';
import { partitionsOf } from '#common/protocol/ids';
import { MIB } from '#common/protocol/limits';
import type { Affinity, ShuffleShape, StoreReport } from '#common/protocol/messages';
import type { Random } from '#common/runtime/random';
import type { Catalog } from '../state/catalog.ts';
import type { TierHealth } from '../tier/tier-health.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import { distanceFromHint, hasTags } from './affinity.ts';
import { type Candidate, Placement, type PlacementRequest } from './placement.ts';

/** A full store with less than this of its own was filled by something else, and the tier cannot help it. */
const LEAST_MOVABLE_BYTES = MIB;

/** Applies placement to the cluster as it is now, and says why when there is no place. */
export class Placer {
  readonly #catalog: Catalog;
  readonly #tracker: WorkerTracker;
  readonly #tier: TierHealth;
  readonly #random: Random;

  constructor(catalog: Catalog, tracker: WorkerTracker, tier: TierHealth, random: Random) {
    this.#tier = tier;
    this.#catalog = catalog;
    this.#tracker = tracker;
    this.#random = random;
  }

  /** Those that take new data, of a shuffle with this affinity. */
  usable(affinity: Affinity | null = null): KnownWorker[] {
    return this.#tracker.all().filter((worker) => {
      const { leaving, excluded } = this.#tracker.marksOf(worker);
      return (
        worker.session && !worker.departing && !leaving && !excluded && hasTags(worker.registration, affinity)
      );
    });
  }

  candidates(affinity: Affinity | null = null): Candidate[] {
    return this.usable(affinity).flatMap((worker) => this.#candidatesOn(worker));
  }

  begin(candidates: readonly Candidate[]): Placement {
    return new Placement(candidates, () => this.#random.fraction());
  }

  /** Says whether a new location would be on stores that have room now. */
  hasRoomFor({
    affinity,
    copies,
    minCopies,
  }: Pick<ShuffleShape, 'affinity' | 'copies' | 'minCopies'>): boolean {
    return workersOf(this.candidates(affinity)) >= (this.#tier.working ? copies : minCopies);
  }

  /** Says whether moving cold data out would give a full store room. */
  willHaveRoom({ health, storedBytes, poolUsedBytes }: StoreReport): boolean {
    return health === 'full' && storedBytes + poolUsedBytes >= LEAST_MOVABLE_BYTES;
  }

  /**
   * Begins to place new locations. If too few workers have room, writers wait for those that the tier is emptying. A worker
   * whose decommission waits for a replacement takes second copies meanwhile.
   */
  beginFor({ affinity, copies }: Pick<ShuffleShape, 'affinity' | 'copies'>): Placement {
    let candidates = this.candidates(affinity);
    if (this.#tier.working && workersOf(candidates) < copies)
      candidates = this.usable(affinity).flatMap((worker) =>
        this.#candidatesOn(worker, this.#tier.takesFrom(worker)),
      );
    if (copies === 1 || workersOf(candidates) !== 1) return this.begin(candidates);
    const waiting = this.#tracker.all().filter((worker) => {
      const { leaving, forced, excluded } = this.#tracker.marksOf(worker);
      const stays = leaving && !forced && !excluded && this.#tracker.copiesOn(worker) > 0;
      return stays && worker.session && !worker.departing && hasTags(worker.registration, affinity);
    });
    return this.begin([...candidates, ...waiting.flatMap((worker) => this.#candidatesOn(worker))]);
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

  #candidatesOn(worker: KnownWorker, withFull = false): Candidate[] {
    const { slotsPerStore, maxSlots, host, hostId, rack, tags } = worker.registration;
    const workerSlotsLeft = maxSlots > 0 ? maxSlots - this.#tracker.slotsUsedOn(worker) : Infinity;
    return worker.stores
      .filter((store) => store.health === 'healthy' || (withFull && this.willHaveRoom(store)))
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
      if (worker.departing) return [`${worker.name} is stopping`];
      if (this.#tracker.isLeaving(worker)) return [`${worker.name} is being decommissioned`];
      if (this.#tracker.marksOf(worker).excluded) return [`${worker.name} is excluded`];
      const unfit = worker.stores.filter(({ health }) => health !== 'healthy');
      return unfit.map(({ path, health, problem }) => `${path} on ${worker.name} is ${health}: ${problem}`);
    });
    let headline = workers.length === 0 ? 'no workers are registered with the master' : 'no worker is usable';
    if (usable > 0) headline = `rss.push.data.minCopies is ${minCopies}, and only ${usable} worker is usable`;
    if (stores.length > 0 && stores.every(({ health }) => health === 'full'))
      headline = 'the cluster is full';
    const { on, problem } = this.#tier;
    if (problem !== undefined) reasons.unshift(`no data can move to the object store: ${problem}`);
    const passing =
      on ||
      workers.some(({ session, departing }) => !session || departing) ||
      stores.some(({ health }) => ['slow', 'unresponsive'].includes(health));
    const message = reasons.length > 0 ? `${headline} (${reasons.slice(0, 4).join('; ')})` : headline;
    return new ShoalError(passing ? 'UNAVAILABLE' : 'NO_CAPACITY', message);
  }
}

function workersOf(candidates: readonly Candidate[]): number {
  return new Set(candidates.map(({ worker }) => worker)).size;
}
