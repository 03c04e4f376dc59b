import { hasCode, ShoalError } from '#common/errors';
import type { Locations } from '../shuffles/locations.ts';
import type { Catalog } from '../state/catalog.ts';
import type { LocationState } from '../state/entities.ts';
import type { ObjectServers } from '../tier/object-servers.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';
import { LONG_COMMAND_MS, type WorkerSession } from '../workers/worker-session.ts';
import type { RepairPlan } from './repair-plan.ts';

export interface RepairParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly locations: Locations;
  readonly servers: ObjectServers;
}

/** One try at one location: seal it, fill each copy with the union of the others, and swap the list. */
export class RepairRun {
  /** The store that had no space, if that is why it failed. */
  fullStore: string | undefined;
  readonly #parts: RepairParts;
  readonly #location: LocationState;
  readonly #plan: RepairPlan;
  readonly #sessions: ReadonlyMap<string, WorkerSession>;
  readonly #urgent: boolean;
  #version = 0;

  constructor(parts: RepairParts, location: LocationState, plan: RepairPlan, urgent: boolean) {
    this.#parts = parts;
    this.#urgent = urgent;
    this.#location = location;
    this.#plan = plan;
    const stores = [...plan.sources, ...plan.fill];
    this.#sessions = new Map(stores.map((store) => [store, parts.tracker.ownerOf(store)!.session!]));
  }

  async carryOut(): Promise<void> {
    const location = this.#location;
    const { sources, fill, stores, uneven = false } = this.#plan;
    this.#parts.locations.seal([location]);
    this.#version = location.version;
    await Promise.all(
      sources.map((store) => this.#sessions.get(store)!.ask({ seal: { keys: [keyOf(location, store)] } })),
    );
    for (const store of fill) {
      await this.#fill(store).catch((error: unknown) => {
        if (hasCode(error, 'NO_CAPACITY')) this.fullStore = store;
        throw error;
      });
    }
    // An object that lacks what some copy has is merged into the copies, and goes with its shuffle.
    const merges = location.object !== '' && !uneven;
    if (merges) for (const store of stores) await this.#pullObject(store);
    this.#checkUnchanged();
    this.#parts.catalog.updateLocation(location, {
      stores,
      uneven,
      ...(merges && { object: '', offloadedBytes: 0 }),
    });
  }

  async #fill(store: string): Promise<void> {
    const others = this.#plan.sources.filter((source) => source !== store);
    const needed = others.filter((source) => !this.#isDispensable(source));
    const extra = others.filter((source) => !needed.includes(source));
    if (needed.length === 0 && !this.#plan.sources.includes(store)) return this.#pull(store, others);
    await this.#pull(store, needed);
    // A copy that is beyond reading, or adds only what damage has taken from the rest, gets one try.
    if (extra.length > 0) await this.#pull(store, extra).catch(this.#checkUnchanged.bind(this));
  }

  #isDispensable(source: string): boolean {
    const { tracker } = this.#parts;
    const failed = tracker.ownerOf(source)?.failedAt(source) !== undefined;
    return tracker.isWrittenOff(source) || (failed && !this.#location.uneven);
  }

  async #pull(store: string, sources: readonly string[]): Promise<void> {
    const { tracker } = this.#parts;
    const { stores } = this.#plan;
    this.#checkUnchanged();
    const copy = tracker.assignment(this.#location, store);
    // A copy that will be the only one left must find its own damage while the others can still mend it.
    const scrub = stores.length === 1 && this.#plan.sources.includes(store);
    await this.#sessions
      .get(store)!
      .ask(
        { pull: { copy, sources: tracker.endpoints(sources), scrub, urgent: this.#urgent } },
        LONG_COMMAND_MS,
      );
  }

  async #pullObject(store: string): Promise<void> {
    const { tracker, servers } = this.#parts;
    const sources = servers.endpoints(this.#location).slice(0, 1);
    if (sources.length === 0) throw new ShoalError('UNAVAILABLE', 'no worker can read its object');
    const pull = { copy: tracker.assignment(this.#location, store), sources, urgent: this.#urgent };
    await this.#sessions.get(store)!.ask({ pull }, LONG_COMMAND_MS);
  }

  #checkUnchanged(): void {
    const { tracker } = this.#parts;
    const { version, shuffle, stores } = this.#location;
    // A worker that has come back was welcomed without its new copy, or may have lost part of an old one.
    const current = [...this.#sessions.values()].every(({ open }) => open) && version === this.#version;
    const isGoing = (store: string): boolean => {
      const worker = tracker.ownerOf(store);
      return !worker || worker.departing || tracker.isLeaving(worker);
    };
    const { fill, stores: after } = this.#plan;
    // One that has begun to go may be told to exit at any moment, as empty or because a copy here was to stay.
    const isUndone =
      fill.some(
        (store) =>
          isGoing(store) && !stores.some((listed) => tracker.ownerOf(listed) === tracker.ownerOf(store)),
      ) ||
      (after.every(isGoing) && !stores.every(isGoing));
    if (!current || shuffle.deleted || isUndone) {
      throw new ShoalError('UNAVAILABLE', 'its workers changed meanwhile');
    }
  }
}
