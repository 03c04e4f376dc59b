import pLimit, { type LimitFunction } from 'p-limit';
import { groupBy, sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import { rangeCount } from '#common/protocol/ids';
import { checkInteger, MAX_LOCATIONS } from '#common/protocol/limits';
import type { Endpoint, Layout, RangeEpoch, ReviveRequest } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { ignore, sleep } from '#common/runtime/waiting';
import type { Log } from '../events.ts';
import type { Recorder } from '../history/recorder.ts';
import type { MasterMetrics } from '../metrics.ts';
import type { Placer } from '../placement/placer.ts';
import type { Allowances } from '../quotas/allowances.ts';
import type { Catalog } from '../state/catalog.ts';
import type { LocationState, ShuffleState } from '../state/entities.ts';
import type { ObjectServers } from '../tier/object-servers.ts';
import type { Reachability } from '../workers/reachability.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';
import { RevivePace } from './revive-pace.ts';

/** Each try leaves out the workers that failed the one before. */
const OPEN_TRIES = 3;

interface LocationParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly placer: Placer;
  readonly servers: ObjectServers;
  readonly allowances: Allowances;
  readonly reachability: Reachability;
  readonly clock: Clock;
  readonly recorder: Recorder;
  readonly metrics: MasterMetrics;
  readonly log: Log;
  readonly parallelism: number;
}

/** Gives ranges open locations: stored first, then opened on their workers, and only then handed out. */
export class Locations {
  readonly #parts: LocationParts;
  readonly #turns = new WeakMap<ShuffleState, LimitFunction>();
  readonly #pace = new RevivePace();

  constructor(parts: LocationParts) {
    this.#parts = parts;
  }

  layout(shuffle: ShuffleState): Layout {
    const locations = shuffle.locations
      .flat()
      .filter(({ opening }) => !opening)
      .map((location) => {
        const { range, epoch } = location;
        return { range, epoch, sealed: !this.#isWritable(location), copies: this.#endpointsOf(location) };
      });
    return { version: this.versionOf(shuffle), locations };
  }

  versionOf({ changedAt, objects }: ShuffleState): number {
    return objects.size > 0 ? Math.max(changedAt, this.#parts.servers.changedAt) : changedAt;
  }

  /** Opens the first locations of a new shuffle. A range whose workers fail is left for a writer to revive. */
  openFirst(shuffle: ShuffleState, storesByRange: readonly string[][]): Promise<void> {
    const added = storesByRange.map((stores, range) =>
      this.#parts.catalog.addLocation(shuffle, range, stores),
    );
    return this.inTurn(shuffle, () => this.#open(shuffle, added));
  }

  /** A writer's `avoid` names the workers that have failed it. */
  async reviveForWriter(shuffle: ShuffleState, request: ReviveRequest, signal: AbortSignal): Promise<Layout> {
    const { reachability, clock } = this.#parts;
    if (request.avoid.length === 0) return this.revive(shuffle, request);
    reachability.complained(shuffle.application, request.avoid);
    const isNewest = ({ range, epoch }: RangeEpoch): boolean =>
      shuffle.locations[range]?.at(-1)!.epoch === epoch;
    const failed = request.failed.filter(isNewest);
    const nextAt = Math.max(...failed.map(({ range }) => this.#pace.nextAt(shuffle, range)));
    if (nextAt > clock.now()) await sleep(clock, nextAt - clock.now(), signal);
    return this.revive(shuffle, request, (range) => {
      this.#pace.revived(shuffle, range, clock.now());
      this.#parts.recorder.revived(shuffle);
    });
  }

  /** Callers take turns, so of many who report the same failure only the first makes a new location. */
  revive(
    shuffle: ShuffleState,
    { failed, avoid }: ReviveRequest,
    revived?: (range: number) => void,
  ): Promise<Layout> {
    const { catalog, placer, reachability, metrics } = this.#parts;
    for (const { range, epoch } of failed) {
      checkInteger('range', range, 0, rangeCount(shuffle.shape) - 1);
      checkInteger('epoch', epoch, 0, shuffle.locations[range]!.at(-1)!.epoch);
    }
    const failedEpochs = new Map(failed.map(({ range, epoch }) => [range, epoch]));
    return this.inTurn(shuffle, async () => {
      for (let tries = 0; ; tries++) {
        catalog.shuffle(shuffle.shape.id);
        const stale = [...failedEpochs]
          .map(([range, epoch]) => ({ newest: shuffle.locations[range]!.at(-1)!, epoch }))
          .filter(({ newest, epoch }) => newest.epoch <= epoch || !this.#isWritable(newest))
          .map(({ newest }) => newest);
        if (stale.length === 0) return this.layout(shuffle);
        if (tries === OPEN_TRIES)
          throw new ShoalError('UNAVAILABLE', 'the workers did not open new locations');
        if (sum(shuffle.locations, ({ length }) => length) + stale.length > MAX_LOCATIONS) {
          const advice = 'a larger rss.worker.location.maxSize needs fewer';
          throw new ShoalError('LIMIT_EXCEEDED', `a shuffle may have ${MAX_LOCATIONS} locations: ${advice}`);
        }
        this.seal(stale);
        const placement = placer.beginFor(shuffle.shape);
        const avoided = { avoid: new Set(avoid), avoidFirst: reachability.avoidedBy(shuffle.application) };
        const places = stale.map(({ range }) => placer.place(placement, shuffle.shape, range, avoided));
        const added = stale.map(({ range }, index) => catalog.addLocation(shuffle, range, places[index]!));
        metrics.revives.inc(added.length);
        for (const { range } of added) revived?.(range);
        await this.#open(shuffle, added);
      }
    });
  }

  /** Runs after the shuffle's locations that are being opened have been. */
  inTurn<T>(shuffle: ShuffleState, task: () => Promise<T> | T): Promise<T> {
    let turn = this.#turns.get(shuffle);
    if (!turn) this.#turns.set(shuffle, (turn = pLimit(1)));
    return turn(task);
  }

  seal(locations: readonly LocationState[]): void {
    for (const location of locations.filter(({ sealed }) => !sealed)) {
      this.#parts.catalog.updateLocation(location, { sealed: true });
      for (const store of location.stores) {
        this.#parts.tracker
          .ownerOf(store)
          ?.session?.ask({ seal: { keys: [keyOf(location, store)] } })
          .then(({ sizes }) => {
            for (const one of sizes) this.#parts.allowances.sealed(location, one);
          }, ignore);
      }
    }
  }

  /** Beside an object, a copy is not worth a reader's time unless its worker is there. */
  #endpointsOf(location: LocationState): Endpoint[] {
    const { tracker, servers } = this.#parts;
    if (!location.object) return tracker.endpoints(location.stores);
    const cached = location.stores.filter((store) => tracker.ownerOf(store)?.serves(store));
    return [...tracker.endpoints(cached), ...servers.endpoints(location)];
  }

  #isWritable({ sealed, stores }: LocationState): boolean {
    return !sealed && stores.every((store) => this.#parts.tracker.ownerOf(store)?.serves(store));
  }

  async #open(shuffle: ShuffleState, locations: readonly LocationState[]): Promise<void> {
    const { catalog, tracker, allowances, metrics, log, parallelism } = this.#parts;
    const copies = locations.flatMap((location) => location.stores.map((store) => ({ location, store })));
    const byWorker = groupBy(copies, ({ store }) => tracker.ownerOf(store));
    await pLimit(parallelism).map(byWorker, async ([worker, group]) => {
      if (shuffle.deleted) return;
      const open = { copies: group.map(({ location, store }) => tracker.assignment(location, store)) };
      const asked = worker?.session?.ask({ open, allowances: [allowances.for(worker, shuffle.application)] });
      const [outcome] = await Promise.allSettled([asked]);
      const opened = outcome.status === 'fulfilled' && outcome.value !== undefined;
      if (!opened && catalog.shuffles.has(shuffle.shape.id)) this.seal(group.map(({ location }) => location));
    });
    for (const location of locations) {
      location.opening = false;
      allowances.carry(location);
    }
    shuffle.changedAt = catalog.stamp();

    const short = locations.filter(({ stores }) => stores.length < shuffle.shape.copies).length;
    if (short === 0) return;
    metrics.createdShort.inc(short);
    log.warn({ shuffle: shuffle.shape.id }, `only one worker is usable, so ${short} locations have one copy`);
  }
}
