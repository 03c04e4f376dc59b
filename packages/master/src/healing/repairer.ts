import { getOrAdd } from '#common/collections';
import { messageOf } from '#common/errors';
import type { Log } from '../events.ts';
import type { MasterMetrics } from '../metrics.ts';
import { hasTags } from '../placement/affinity.ts';
import { closeness, type Placement } from '../placement/placement.ts';
import type { Placer } from '../placement/placer.ts';
import { isWritten, type LocationState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import { keyOf } from '../workers/worker-registry.ts';
import { type RepairParts, RepairRun } from './repair-run.ts';
import { type CopyCondition, planRepair, type RepairPlan } from './repair-plan.ts';
import { Separation } from './separation.ts';

/** For top-ups, and as many again for whole copies, so that the quick and urgent never wait for the slow. */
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

interface Setback {
  readonly reason: string;
  readonly failures: number;
  readonly retryAt: number;
  /** A copy that could not be topped up for want of space. */
  readonly cramped?: string | undefined;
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
  readonly #setbacks = new WeakMap<LocationState, Setback>();
  /** Stores that hold the start of a copy, and are not on its location's list. */
  readonly #halfFilled = new Map<LocationState, readonly string[]>();
  readonly #crowdedSince = new WeakMap<LocationState, number>();
  #separation: Separation | undefined;
  #scannedAt = -Infinity;
  #stopped = false;

  constructor(parts: RepairerParts) {
    this.#parts = parts;
  }

  /** Locations with fewer complete, sound and separate copies than their shuffle asks for. */
  needy(): LocationState[] {
    const { catalog, registry } = this.#parts;
    // Nearly every copy is on one of these, which saves asking after each.
    const sound = new Set(
      registry
        .all()
        .filter((worker) => worker.session && !registry.isLeaving(worker))
        .flatMap(({ stores }) => stores.filter(({ health }) => health === 'healthy').map(({ id }) => id)),
    );
    const isSound = (store: string): boolean => sound.has(store);
    const separation = this.#separationNow();
    const needy: LocationState[] = [];
    for (const { locations, shape } of catalog.shuffles.values()) {
      for (const range of locations) {
        for (const one of range) {
          const whole = !one.uneven && one.stores.length >= shape.copies && one.stores.every(isSound);
          if (whole ? separation.isCrowded(one) : this.isNeedy(one)) needy.push(one);
        }
      }
    }
    return needy;
  }

  /** Why the last try to repair this location did nothing. */
  setback(location: LocationState): string | undefined {
    return this.#setbacks.get(location)?.reason;
  }

  tick(): void {
    const now = this.#parts.uptime.now();
    if (now - this.#scannedAt < SCAN_EVERY_MS) return;
    this.#scannedAt = now;
    for (const [location, stores] of this.#halfFilled) {
      const over = location.shuffle.deleted || !this.isNeedy(location);
      if (over && !this.#running.has(location)) this.#dropUnlisted(location, stores, []);
    }
    const needy = this.needy().reverse();
    this.#topUps.backlog = needy.filter(({ uneven }) => uneven);
    this.#wholeCopies.backlog = needy.filter(({ uneven }) => !uneven);
    this.#startSome(this.#topUps);
    this.#startSome(this.#wholeCopies);
  }

  stop(): void {
    this.#stopped = true;
  }

  isNeedy(location: LocationState): boolean {
    return this.#isIncomplete(location) || this.#separationNow().isCrowded(location);
  }

  /** One serves a whole synchronous step. */
  #separationNow(): Separation {
    const { registry, placer } = this.#parts;
    if (!this.#separation) queueMicrotask(() => (this.#separation = undefined));
    return (this.#separation ??= new Separation(registry, () => placer.candidates()));
  }

  #isIncomplete(location: LocationState): boolean {
    const { stores, uneven, shuffle } = location;
    if (uneven || stores.length < shuffle.shape.copies) return true;
    return stores.some((store) => this.#condition(location, store) !== 'sound');
  }

  #condition(location: LocationState, store: string): CopyCondition {
    const { registry } = this.#parts;
    const worker = registry.ownerOf(store);
    if (!worker) return 'lost';
    if (!worker.serves(store)) return worker.session && registry.isWrittenOff(store) ? 'lost' : 'away';
    if (registry.isLeaving(worker)) return 'leaving';
    const { health } = worker.report(store);
    if (health !== 'full') return health === 'failed' ? 'troubled' : 'sound';
    const stuck =
      worker.isStranded(keyOf(location, store)) || this.#setbacks.get(location)?.cramped === store;
    return stuck ? 'troubled' : 'sound';
  }

  #startSome(lane: Lane): void {
    const { placer, uptime } = this.#parts;
    let placement: Placement | undefined;
    while (!this.#stopped && lane.running < REPAIRS_AT_ONCE && lane.backlog.length > 0) {
      const location = lane.backlog.pop()!;
      const setback = this.#setbacks.get(location) ?? { failures: 0, retryAt: 0 };
      const busy = uptime.now() < setback.retryAt || location.opening || this.#running.has(location);
      if (busy || location.shuffle.deleted || !this.isNeedy(location)) continue;
      const plan = this.#plan(location, (placement ??= placer.begin(placer.candidates())), setback.failures);
      if (typeof plan === 'string') this.#setbacks.set(location, { ...setback, reason: plan });
      else void this.#run(location, plan, lane);
    }
  }

  #plan(location: LocationState, placement: Placement, failures: number): RepairPlan | string {
    const { registry, uptime } = this.#parts;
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
      ({ store, condition }) => condition === 'leaving' && registry.marksOf(registry.ownerOf(store)!).forced,
    );
    const need = { copies, uneven, forced, wanted: shuffle.shape.copies, minCopies: shuffle.shape.minCopies };
    const halfFilled = this.#halfFilled.get(location) ?? [];
    const resume = failures % TRIES_PER_TARGET !== 0;
    return planRepair(need, (count, keeping) => {
      // A troubled copy stays if too few stores are found, so its worker is taken only in its place.
      const workers = (count > 1 ? stores : keeping).map((store) => registry.ownerOf(store)?.id);
      const beside = keeping.flatMap((store) => registry.ownerOf(store)?.registration ?? []);
      const sources = registry.endpoints(keeping.length > 0 ? keeping : stores);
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
      this.#setbacks.delete(location);
      this.#parts.metrics.repairs.inc({ outcome: 'done' });
      const { shuffle, range, epoch, stores } = location;
      this.#parts.log.debug({ shuffle: shuffle.shape.id, range, epoch, stores }, 'repaired a location');
      this.#dropUnlisted(location, involved, []);
    } catch (error) {
      this.#noteFailure(location, messageOf(error), run.cramped);
      this.#dropUnlisted(location, involved, plan.fill);
    }
    this.#running.delete(location);
    lane.running--;
    this.#startSome(lane);
  }

  #noteFailure(location: LocationState, reason: string, cramped: string | undefined): void {
    const { uptime, metrics, log } = this.#parts;
    const { range, epoch, shuffle } = location;
    const last = this.#setbacks.get(location);
    if (!shuffle.deleted && reason !== last?.reason) {
      log.warn({ shuffle: shuffle.shape.id, range, epoch }, `a repair will be tried again: ${reason}`);
    }
    const failures = (last?.failures ?? 0) + 1;
    const retryAt = uptime.now() + Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), MAX_RETRY_MS);
    this.#setbacks.set(location, { reason, failures, retryAt, cramped: cramped ?? last?.cramped });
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
      this.#parts.registry.ownerOf(store)?.session?.tell({ drop: { keys: [keyOf(location, store)] } });
    }
  }
}
