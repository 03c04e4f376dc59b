import { getOrAdd } from '#common/collections';
import { messageOf } from '#common/errors';
import type { Log } from '../events.ts';
import type { MasterMetrics } from '../metrics.ts';
import { hasTags } from '../placement/affinity.ts';
import { closeness, type Placement } from '../placement/placement.ts';
import type { Placer } from '../placement/placer.ts';
import { isWritten, type LocationState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import { keyOf } from '../workers/worker-tracker.ts';
import { RepairList } from './repair-list.ts';
import { type CopyCondition, planRepair, type RepairPlan } from './repair-plan.ts';
import { type RepairParts, RepairRun } from './repair-run.ts';
import { Separation } from './separation.ts';

/** Top-ups and whole copies each get this many, so that the quick and urgent never wait for the slow. */
const REPAIRS_AT_ONCE = 8;
const SCAN_EVERY_MS = 500;
const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 30_000;
/** A half-filled copy is taken up again, since dropping it frees no disk. After so many failures another is tried. */
const TRIES_PER_TARGET = 4;
/** Moving a copy seals its location, and slows reads with a new epoch. A shuffle gets this long to finish first. */
const CROWDED_WRITING_MS = 10_000;

interface RepairerParts extends RepairParts {
  readonly placer: Placer;
  readonly uptime: Uptime;
  readonly metrics: MasterMetrics;
  readonly log: Log;
}

interface RepairDelay {
  readonly reason: string;
  readonly failures: number;
  readonly retryAt: number;
  /** A copy that could not be topped up for want of space. */
  readonly fullStore?: string | undefined;
}

interface Lane {
  /** What the last scan found and has not been looked at since, last first. */
  backlog: LocationState[];
  running: number;
}

/** Finds the locations that lack a complete, sound copy, and has them repaired a few at a time. */
export class Repairer {
  readonly #parts: RepairerParts;
  readonly #topUps: Lane = { backlog: [], running: 0 };
  readonly #wholeCopies: Lane = { backlog: [], running: 0 };
  readonly #running = new Set<LocationState>();
  readonly #delays = new WeakMap<LocationState, RepairDelay>();
  /** Stores that hold the start of a copy, and are not on its location's list. */
  readonly #halfFilled = new Map<LocationState, readonly string[]>();
  readonly #crowdedSince = new WeakMap<LocationState, number>();
  readonly #list: RepairList;
  #separation: Separation | undefined;
  #scannedAt = -Infinity;
  #stopped = false;

  constructor(parts: RepairerParts) {
    this.#parts = parts;
    this.#list = new RepairList({
      ...parts,
      needsRepair: (location) => this.needsRepair(location),
      isClose: (location) => this.#separationNow().closenessOf(location) > 0,
    });
  }

  /** Locations with fewer complete, sound and separate copies than their shuffle asks for. */
  toRepair(): LocationState[] {
    return this.#list.due();
  }

  /** Why the last try to repair this location did nothing. */
  blockedBy(location: LocationState): string | undefined {
    return this.#delays.get(location)?.reason;
  }

  tick(): void {
    const now = this.#parts.uptime.now();
    if (now - this.#scannedAt < SCAN_EVERY_MS) return;
    this.#scannedAt = now;
    for (const [location, stores] of this.#halfFilled) {
      const over = location.shuffle.deleted || !this.needsRepair(location);
      if (over && !this.#running.has(location)) this.#dropUnlisted(location, stores, []);
    }
    const due = this.toRepair().reverse();
    this.#topUps.backlog = due.filter(({ uneven }) => uneven);
    this.#wholeCopies.backlog = due.filter(({ uneven }) => !uneven);
    this.#startSome(this.#topUps);
    this.#startSome(this.#wholeCopies);
  }

  stop(): void {
    this.#stopped = true;
  }

  needsRepair(location: LocationState): boolean {
    return this.#isIncomplete(location) || this.#separationNow().isCrowded(location);
  }

  /** One serves a whole synchronous step. */
  #separationNow(): Separation {
    const { tracker, placer } = this.#parts;
    if (!this.#separation) queueMicrotask(() => (this.#separation = undefined));
    return (this.#separation ??= new Separation(tracker, () => placer.candidates()));
  }

  #isIncomplete(location: LocationState): boolean {
    const { stores, uneven, shuffle } = location;
    if (uneven || stores.length < shuffle.shape.copies) return true;
    return stores.some((store) => this.#condition(location, store) !== 'sound');
  }

  #condition(location: LocationState, store: string): CopyCondition {
    const { tracker } = this.#parts;
    const worker = tracker.ownerOf(store);
    if (!worker) return 'lost';
    if (!worker.serves(store)) return worker.session && tracker.isWrittenOff(store) ? 'lost' : 'away';
    if (tracker.isLeaving(worker)) return 'leaving';
    const { health } = worker.report(store);
    if (health !== 'full') return health === 'failed' ? 'troubled' : 'sound';
    const stuck =
      worker.isStranded(keyOf(location, store)) || this.#delays.get(location)?.fullStore === store;
    return stuck ? 'troubled' : 'sound';
  }

  #startSome(lane: Lane): void {
    const { placer, uptime } = this.#parts;
    let placement: Placement | undefined;
    while (!this.#stopped && lane.running < REPAIRS_AT_ONCE && lane.backlog.length > 0) {
      const location = lane.backlog.pop()!;
      const delay = this.#delays.get(location) ?? { failures: 0, retryAt: 0 };
      const busy = uptime.now() < delay.retryAt || location.opening || this.#running.has(location);
      if (busy || location.shuffle.deleted || !this.needsRepair(location)) continue;
      const plan = this.#plan(location, (placement ??= placer.begin(placer.candidates())), delay.failures);
      if (typeof plan === 'string') this.#delays.set(location, { ...delay, reason: plan });
      else void this.#run(location, plan, lane);
    }
  }

  #plan(location: LocationState, placement: Placement, failures: number): RepairPlan | string {
    const { tracker, uptime } = this.#parts;
    const { uneven, stores, shuffle } = location;
    const copies = stores.map((store) => ({ store, condition: this.#condition(location, store) }));
    const crowded = !this.#isIncomplete(location);
    if (crowded) {
      const waitedMs = uptime.now() - getOrAdd(this.#crowdedSince, location, () => uptime.now());
      if (!location.sealed && !isWritten(shuffle) && waitedMs < CROWDED_WRITING_MS)
        return 'its copies share a host or a rack, and one moves shortly';
      copies[1]!.condition = 'crowded';
    }
    const worstCloseness = crowded ? this.#separationNow().closenessOf(location) - 1 : Infinity;
    const forced = copies.some(
      ({ store, condition }) => condition === 'leaving' && tracker.marksOf(tracker.ownerOf(store)!).forced,
    );
    const need = { copies, uneven, forced, wanted: shuffle.shape.copies, minCopies: shuffle.shape.minCopies };
    const halfFilled = this.#halfFilled.get(location) ?? [];
    const resume = failures % TRIES_PER_TARGET !== 0;
    return planRepair(need, (count, keeping) => {
      // A troubled copy stays if too few stores are found, so its worker is taken only in its place.
      const workers = (count > 1 ? stores : keeping).map((store) => tracker.ownerOf(store)?.id);
      const beside = keeping.flatMap((store) => tracker.ownerOf(store)?.registration ?? []);
      const sources = tracker.endpoints(keeping.length > 0 ? keeping : stores);
      const choose = (allows: (store: string) => boolean): string[] =>
        placement
          .choose({
            copies: count,
            slots: 0,
            beside,
            excludes: (candidate) =>
              stores.includes(candidate.store) ||
              workers.includes(candidate.worker) ||
              !allows(candidate.store) ||
              beside.some((site) => closeness(candidate, site) > worstCloseness) ||
              sources.some(({ incarnation }) => candidate.unreachable.has(incarnation)) ||
              !hasTags(candidate, shuffle.shape.affinity),
          })
          .map(({ store }) => store);
      const preferred = choose((store) => halfFilled.includes(store) === resume);
      return preferred.length === count ? preferred : choose(() => true);
    });
  }

  async #run(location: LocationState, plan: RepairPlan, lane: Lane): Promise<void> {
    const involved = [...location.stores, ...plan.fill, ...(this.#halfFilled.get(location) ?? [])];
    const run = new RepairRun(this.#parts, location, plan);
    this.#running.add(location);
    lane.running++;
    try {
      await run.carryOut();
      this.#delays.delete(location);
      this.#parts.metrics.repairs.inc({ outcome: 'done' });
      const { shuffle, range, epoch, stores } = location;
      this.#parts.log.debug({ shuffle: shuffle.shape.id, range, epoch, stores }, 'repaired a location');
      this.#dropUnlisted(location, involved, []);
    } catch (error) {
      this.#noteFailure(location, messageOf(error), run.fullStore);
      this.#dropUnlisted(location, involved, plan.fill);
    }
    this.#running.delete(location);
    lane.running--;
    this.#startSome(lane);
  }

  #noteFailure(location: LocationState, reason: string, fullStore: string | undefined): void {
    const { uptime, metrics, log } = this.#parts;
    const { range, epoch, shuffle } = location;
    const last = this.#delays.get(location);
    if (!shuffle.deleted && reason !== last?.reason) {
      log.warn({ shuffle: shuffle.shape.id, range, epoch }, `a repair will be tried again: ${reason}`);
    }
    const failures = (last?.failures ?? 0) + 1;
    const retryAt = uptime.now() + Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), MAX_RETRY_MS);
    this.#delays.set(location, { reason, failures, retryAt, fullStore: fullStore ?? last?.fullStore });
    metrics.repairs.inc({ outcome: 'retried' });
  }

  /** Has these stores drop their copies, except those that are listed or are to be filled further. */
  #dropUnlisted(location: LocationState, stores: readonly string[], resumable: readonly string[]): void {
    const unlisted = [...new Set(stores)].filter(
      (store) => location.shuffle.deleted || !location.stores.includes(store),
    );
    const kept = unlisted.filter((store) => resumable.includes(store));
    if (kept.length > 0) this.#halfFilled.set(location, kept);
    else this.#halfFilled.delete(location);
    for (const store of unlisted.filter((one) => !kept.includes(one))) {
      this.#parts.tracker.ownerOf(store)?.session?.tell({ drop: { keys: [keyOf(location, store)] } });
    }
  }
}
