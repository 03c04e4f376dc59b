import { getOrAdd } from '#common/collections';
import { hasTags } from '../placement/affinity.ts';
import { type Candidate, closeness, type Placement } from '../placement/placement.ts';
import type { Placer } from '../placement/placer.ts';
import { isWritten, type LocationState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import type { Conditions } from './conditions.ts';
import type { MemoryCopies } from './memory-copies.ts';
import { planRepair, planSecuring, type RepairNeed, type RepairPlan } from './repair-plan.ts';
import { Separation } from './separation.ts';

/** Moving a copy seals its location, and slows reads with a new epoch. A shuffle gets this long to finish first. */
const CROWDED_WRITING_MS = 10_000;

export interface PlannerParts {
  readonly tracker: WorkerTracker;
  readonly placer: Placer;
  readonly conditions: Conditions;
  readonly memory: MemoryCopies;
  readonly uptime: Uptime;
}

interface TargetRules {
  readonly prefers: (store: string) => boolean;
  readonly worstCloseness?: number;
  readonly needsDisk?: boolean;
}

/** Works out what to do for a location, in the cluster as it is now. */
export class RepairPlanner {
  readonly #parts: PlannerParts;
  readonly #crowdedSince = new WeakMap<LocationState, number>();
  #view: { separation: Separation; placement?: Placement } | undefined;

  constructor(parts: PlannerParts) {
    this.#parts = parts;
  }

  get separation(): Separation {
    return this.#viewNow().separation;
  }

  repair(location: LocationState, prefers: TargetRules['prefers']): RepairPlan | string {
    const { conditions, memory, uptime } = this.#parts;
    const need = this.#needOf(location);
    const crowded = !conditions.isIncomplete(location);
    if (crowded) {
      const waitedMs = uptime.now() - getOrAdd(this.#crowdedSince, location, () => uptime.now());
      if (!location.sealed && !isWritten(location.shuffle) && waitedMs < CROWDED_WRITING_MS)
        return 'its copies share a host or a rack, and one moves shortly';
      need.copies[1]!.condition = 'crowded';
    }
    if (memory.isDue(location)) return this.#toDisk(location, need, prefers);
    const worstCloseness = crowded ? this.separation.closenessOf(location) - 1 : Infinity;
    return planRepair(need, this.#choose.bind(this, location, { prefers, worstCloseness }));
  }

  /** With nobody to take it, what is only in memory directories still goes to a disk, as a pool is flushed. */
  secure(location: LocationState, prefers: TargetRules['prefers']): RepairPlan | string {
    const need = this.#needOf(location);
    const plan = planSecuring(need, this.#choose.bind(this, location, { prefers }));
    if (typeof plan !== 'string' || !location.stores.every((store) => this.#parts.memory.isInMemory(store)))
      return plan;
    return this.#toDisk(location, need, prefers);
  }

  /** A disk takes the place of the memory directory on its own worker, or else of the last. It waits for no worker. */
  #toDisk(location: LocationState, need: RepairNeed, prefers: TargetRules['prefers']): RepairPlan | string {
    const { tracker } = this.#parts;
    const listed = need.copies.filter(({ condition }) => condition !== 'lost').map(({ store }) => store);
    const sources = listed.filter((store) => tracker.ownerOf(store)?.serves(store));
    if (sources.length === 0) return 'no copy can be read';
    const ownDisks = sources.flatMap((store) =>
      tracker.ownerOf(store)!.stores.filter(({ kind, health }) => kind !== 'memory' && health === 'healthy'),
    );
    const disk = this.#choose(location, { prefers, needsDisk: true }, 1, [])[0] ?? ownDisks[0]?.id;
    if (disk === undefined) return 'it is only in memory directories, and no disk can take it';
    const replaced =
      listed.find((store) => tracker.ownerOf(store) === tracker.ownerOf(disk)) ??
      (sources.length >= need.wanted ? sources.at(-1) : undefined);
    const stores = [disk, ...listed.filter((store) => store !== replaced)];
    return { sources, fill: [disk], stores, uneven: need.uneven && stores.length > 1 };
  }

  #needOf(location: LocationState): RepairNeed {
    const { tracker, conditions } = this.#parts;
    const { uneven, stores, object, shuffle } = location;
    const copies = stores.map((store) => ({ store, condition: conditions.of(location, store) }));
    const forced = copies.some(
      ({ store, condition }) => condition === 'leaving' && tracker.marksOf(tracker.ownerOf(store)!).forced,
    );
    return {
      copies,
      uneven,
      forced,
      hasObject: object !== '',
      wanted: shuffle.shape.copies,
      minCopies: shuffle.shape.minCopies,
    };
  }

  #choose(
    { stores, shuffle }: LocationState,
    rules: TargetRules,
    count: number,
    keeping: readonly string[],
  ): string[] {
    const { tracker, placer } = this.#parts;
    const { prefers, worstCloseness = Infinity, needsDisk } = rules;
    const placement = (this.#viewNow().placement ??= placer.begin(placer.candidates()));
    // A troubled copy stays if too few stores are found, so its worker is taken only in its place.
    const workers = (count > 1 ? stores : keeping).map((store) => tracker.ownerOf(store)?.id);
    const beside = keeping.flatMap((store) => tracker.ownerOf(store)?.registration ?? []);
    const sources = tracker.endpoints(keeping.length > 0 ? keeping : stores);
    const choose = (allows: (candidate: Candidate) => boolean): string[] =>
      placement
        .choose({
          copies: count,
          slots: 0,
          beside,
          excludes: (candidate) =>
            stores.includes(candidate.store) ||
            workers.includes(candidate.worker) ||
            !allows(candidate) ||
            beside.some((site) => closeness(candidate, site) > worstCloseness) ||
            sources.some(({ incarnation }) => candidate.unreachable.has(incarnation)) ||
            !hasTags(candidate, shuffle.shape.affinity),
        })
        .map(({ store }) => store);
    const isDisk = ({ kind }: Candidate): boolean => kind !== 'memory';
    const preferred = choose((candidate) => isDisk(candidate) && prefers(candidate.store));
    if (preferred.length === count) return preferred;
    const disks = choose(isDisk);
    return disks.length === count || needsDisk ? disks : choose(() => true);
  }

  /** One serves a whole synchronous step. */
  #viewNow(): { separation: Separation; placement?: Placement } {
    const { tracker, placer } = this.#parts;
    if (!this.#view) queueMicrotask(() => (this.#view = undefined));
    return (this.#view ??= { separation: new Separation(tracker, () => placer.candidates()) });
  }
}
