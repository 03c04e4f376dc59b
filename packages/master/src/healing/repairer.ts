import { groupBy } from '#common/collections';
import { messageOf } from '#common/errors';
import type { Log } from '../events.ts';
import type { MasterMetrics } from '../metrics.ts';
import { isInStore, type LocationState } from '../state/entities.ts';
import type { Offloader } from '../tier/offloader.ts';
import { keyOf } from '../workers/worker-tracker.ts';
import { RepairList } from './repair-list.ts';
import type { RepairPlan } from './repair-plan.ts';
import { type PlannerParts, RepairPlanner } from './repair-planner.ts';
import { type RepairParts, RepairRun } from './repair-run.ts';

/** Top-ups and whole copies each get this many, so that the quick and urgent never wait for the slow. */
const REPAIRS_AT_ONCE = 8;
const SCAN_EVERY_MS = 500;
const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 30_000;
/** A half-filled copy is taken up again, since dropping it frees no disk. After so many failures another is tried. */
const TRIES_PER_TARGET = 4;

interface RepairerParts extends RepairParts, PlannerParts {
  readonly offloader: Offloader;
  readonly metrics: MasterMetrics;
  readonly log: Log;
}

interface RepairDelay {
  readonly reason: string;
  readonly failures: number;
  readonly retryAt: number;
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
  readonly #list: RepairList;
  readonly #planner: RepairPlanner;
  #scannedAt = -Infinity;
  #stopped = false;

  constructor(parts: RepairerParts) {
    this.#parts = parts;
    this.#planner = new RepairPlanner(parts);
    this.#list = new RepairList({
      ...parts,
      needsRepair: (location) => this.needsRepair(location),
      isClose: (location) => this.#planner.separation.closenessOf(location) > 0,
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
    const { conditions } = this.#parts;
    const hasStayer = (location: LocationState): boolean =>
      location.stores.some((store) => conditions.of(location, store) === 'sound');
    const whole = groupBy(
      due.filter(({ uneven }) => !uneven),
      hasStayer,
    );
    // What has no copy that stays goes first.
    this.#wholeCopies.backlog = [...(whole.get(true) ?? []), ...(whole.get(false) ?? [])];
    this.#startSome(this.#topUps);
    this.#startSome(this.#wholeCopies);
    this.#offloadStuck(due);
  }

  stop(): void {
    this.#stopped = true;
  }

  needsRepair(location: LocationState): boolean {
    if (isInStore(location)) return false;
    return this.#parts.conditions.isIncomplete(location) || this.#planner.separation.isCrowded(location);
  }

  isRunning(location: LocationState): boolean {
    return this.#running.has(location);
  }

  hasFailed(location: LocationState): boolean {
    return (this.#delays.get(location)?.failures ?? 0) > 0;
  }

  /**
   * Begins a repair for a departing worker, past the queues, the limit on the rate and any upload. With `securing`, it only gets a
   * whole copy to one worker that stays. The promise says whether it succeeded.
   */
  hasten(location: LocationState, securing: boolean): Promise<boolean> | 'not now' | 'no place' {
    if (this.#isBusy(location)) return 'not now';
    const plan = this.#plan(location, securing ? 'secure' : 'repair');
    return plan ? this.#run(location, plan, true) : 'no place';
  }

  #isBusy(location: LocationState): boolean {
    const isDelayed = this.#parts.uptime.now() < (this.#delays.get(location)?.retryAt ?? 0);
    return this.#stopped || isDelayed || location.opening || this.#running.has(location);
  }

  /** The drainer decides what happens to such a location, and when. */
  #hasDeparting({ stores }: LocationState): boolean {
    return stores.some((store) => this.#parts.tracker.ownerOf(store)?.departing);
  }

  #startSome(lane: Lane): void {
    while (lane.running < REPAIRS_AT_ONCE && lane.backlog.length > 0) {
      const location = lane.backlog.pop()!;
      if (this.#isBusy(location) || location.shuffle.deleted || this.#hasDeparting(location)) continue;
      if (this.#parts.offloader.isRunning(location)) continue;
      const plan = this.needsRepair(location) && this.#plan(location, 'repair');
      if (!plan) continue;
      lane.running++;
      void this.#run(location, plan, false).then(() => {
        lane.running--;
        this.#startSome(lane);
      });
    }
  }

  /** A copy that must go, and that no worker takes, goes to the object store. */
  #offloadStuck(due: readonly LocationState[]): void {
    const { conditions, memory, offloader } = this.#parts;
    const stuck = due.filter(
      (one) => this.#delays.has(one) && !this.#running.has(one) && !this.#hasDeparting(one),
    );
    const sourceOf = (location: LocationState): string | undefined =>
      location.stores.find(
        (store) =>
          offloader.canTake(location, store) &&
          (conditions.of(location, store) === 'leaving' || memory.isDue(location)),
      );
    for (const [store, own] of groupBy(stuck, sourceOf)) if (store !== undefined) offloader.take(store, own);
  }

  /** Without a plan, it notes why there is none. */
  #plan(location: LocationState, kind: 'repair' | 'secure'): RepairPlan | undefined {
    const delay = this.#delays.get(location) ?? { failures: 0, retryAt: 0 };
    const halfFilled = this.#halfFilled.get(location) ?? [];
    const resume = delay.failures % TRIES_PER_TARGET !== 0;
    const plan = this.#planner[kind](location, (store) => halfFilled.includes(store) === resume);
    if (typeof plan !== 'string') return plan;
    this.#delays.set(location, { ...delay, reason: plan });
    return undefined;
  }

  async #run(location: LocationState, plan: RepairPlan, urgent: boolean): Promise<boolean> {
    const { conditions, metrics, log } = this.#parts;
    const involved = [...location.stores, ...plan.fill, ...(this.#halfFilled.get(location) ?? [])];
    const run = new RepairRun(this.#parts, location, plan, urgent);
    this.#running.add(location);
    try {
      await run.carryOut();
      this.#delays.delete(location);
      conditions.fullStores.delete(location);
      metrics.repairs.inc({ outcome: 'done' });
      const { shuffle, range, epoch, stores } = location;
      log.debug({ shuffle: shuffle.shape.id, range, epoch, stores }, 'repaired a location');
      this.#dropUnlisted(location, involved, []);
      return true;
    } catch (error) {
      if (run.fullStore !== undefined) conditions.fullStores.set(location, run.fullStore);
      this.#noteFailure(location, messageOf(error));
      this.#dropUnlisted(location, involved, plan.fill);
      return false;
    } finally {
      this.#running.delete(location);
    }
  }

  #noteFailure(location: LocationState, reason: string): void {
    const { uptime, metrics, log } = this.#parts;
    const { range, epoch, shuffle, object } = location;
    const last = this.#delays.get(location);
    if (!shuffle.deleted && !object && reason !== last?.reason) {
      log.warn({ shuffle: shuffle.shape.id, range, epoch }, `a repair will be tried again: ${reason}`);
    }
    const failures = (last?.failures ?? 0) + 1;
    const retryAt = uptime.now() + Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), MAX_RETRY_MS);
    this.#delays.set(location, { reason, failures, retryAt });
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
