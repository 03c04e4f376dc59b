import type { Logger } from 'pino';
import { messageOf, ShoalError } from '#common/errors';
import type { MasterMetrics } from '../metrics.ts';
import type { Placement } from '../placement/placement.ts';
import type { Placer } from '../placement/placer.ts';
import type { Locations } from '../shuffles/locations.ts';
import type { Catalog } from '../state/catalog.ts';
import type { LocationState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import { keyOf, type WorkerRegistry } from '../workers/worker-registry.ts';
import { LONG_COMMAND_MS, type WorkerSession } from '../workers/worker-session.ts';
import { type CopyCondition, planRepair, type RepairPlan } from './repair-plan.ts';

const REPAIRS_AT_ONCE = 8;
const SCAN_EVERY_MS = 500;
const RETRY_AFTER_MS = 2000;

interface RepairerParts {
  readonly catalog: Catalog;
  readonly registry: WorkerRegistry;
  readonly placer: Placer;
  readonly locations: Locations;
  readonly uptime: Uptime;
  readonly metrics: MasterMetrics;
  readonly log: Logger;
}

/** Restores, tops up and moves copies in the background: seal, copy the union, swap the list, then delete. */
export class Repairer {
  readonly #parts: RepairerParts;
  readonly #running = new Set<LocationState>();
  readonly #setbacks = new WeakMap<LocationState, { readonly reason: string; readonly retryAt: number }>();
  /** What the last scan found, and has not been looked at since. */
  #backlog: LocationState[] = [];
  #scannedAt = -Infinity;
  #stopped = false;

  constructor(parts: RepairerParts) {
    this.#parts = parts;
  }

  /** Locations with fewer complete, sound copies than their shuffle asks for. */
  needy(): LocationState[] {
    const needy: LocationState[] = [];
    for (const shuffle of this.#parts.catalog.shuffles.values()) {
      for (const range of shuffle.locations) for (const one of range) if (this.#isNeedy(one)) needy.push(one);
    }
    return needy;
  }

  /** Why the last try to repair this location did nothing. */
  setback(location: LocationState): string | undefined {
    return this.#setbacks.get(location)?.reason;
  }

  tick(): void {
    const now = this.#parts.uptime.now();
    if (this.#backlog.length === 0 && now - this.#scannedAt >= SCAN_EVERY_MS) {
      this.#scannedAt = now;
      this.#backlog = this.needy().reverse();
    }
    this.#startSome();
  }

  stop(): void {
    this.#stopped = true;
  }

  #isNeedy(location: LocationState): boolean {
    const { stores, uneven, shuffle } = location;
    if (uneven || stores.length < shuffle.shape.copies) return true;
    return stores.some((store) => this.#condition(location, store) !== 'sound');
  }

  #condition(location: LocationState, store: string): CopyCondition {
    const { registry } = this.#parts;
    const worker = registry.ownerOf(store);
    if (!worker) return 'lost';
    if (!worker.session) return 'away';
    if (registry.isLeaving(worker)) return 'leaving';
    const { health } = worker.report(store);
    const troubled = health === 'failed' || (health === 'full' && worker.isStranded(keyOf(location, store)));
    return troubled ? 'troubled' : 'sound';
  }

  #startSome(): void {
    const { placer, uptime } = this.#parts;
    let placement: Placement | undefined;
    while (!this.#stopped && this.#running.size < REPAIRS_AT_ONCE && this.#backlog.length > 0) {
      const location = this.#backlog.pop()!;
      const resting = uptime.now() < (this.#setbacks.get(location)?.retryAt ?? 0);
      if (resting || location.shuffle.deleted || location.opening || this.#running.has(location)) continue;
      if (!this.#isNeedy(location)) continue;
      const plan = this.#plan(location, (placement ??= placer.begin()));
      if (typeof plan === 'string') this.#setbacks.set(location, { reason: plan, retryAt: 0 });
      else void this.#run(location, plan);
    }
  }

  #plan(location: LocationState, placement: Placement): RepairPlan | string {
    const { registry } = this.#parts;
    const { uneven, stores, shuffle } = location;
    const copies = stores.map((store) => ({ store, condition: this.#condition(location, store) }));
    const need = { copies, uneven, wanted: shuffle.shape.copies, minCopies: shuffle.shape.minCopies };
    return planRepair(need, (count, keeping) => {
      // A troubled copy stays if too few stores are found, so its worker is taken only in its place.
      const taken = count > 1 ? stores : keeping;
      const workers = taken.map((store) => registry.ownerOf(store)?.id);
      const chosen = placement.choose({
        copies: count,
        slots: 0,
        excludes: ({ store, worker }) => stores.includes(store) || workers.includes(worker),
      });
      return chosen.map(({ store }) => store);
    });
  }

  async #run(location: LocationState, plan: RepairPlan): Promise<void> {
    const { registry, uptime, metrics, log } = this.#parts;
    const involved = [...new Set([...location.stores, ...plan.fill])];
    this.#running.add(location);
    try {
      await this.#repair(location, plan);
      this.#setbacks.delete(location);
      metrics.repairs.inc({ outcome: 'done' });
    } catch (error) {
      const reason = messageOf(error);
      if (!location.shuffle.deleted && reason !== this.setback(location)) {
        const { range, epoch, shuffle } = location;
        log.warn({ shuffle: shuffle.shape.id, range, epoch }, `a repair will be tried again: ${reason}`);
      }
      this.#setbacks.set(location, { reason, retryAt: uptime.now() + RETRY_AFTER_MS });
      metrics.repairs.inc({ outcome: 'retried' });
    }
    for (const store of involved) {
      if (!location.shuffle.deleted && location.stores.includes(store)) continue;
      registry.ownerOf(store)?.session?.tell({ drop: { keys: [keyOf(location, store)] } });
    }
    this.#running.delete(location);
    this.#startSome();
  }

  async #repair(location: LocationState, { sources, fill, stores }: RepairPlan): Promise<void> {
    const { catalog, registry, locations } = this.#parts;
    const sessions = new Map(
      [...sources, ...fill].map((store) => [store, registry.ownerOf(store)!.session!]),
    );
    locations.seal([location]);
    const { version } = location;
    const checkUnchanged = (): void => {
      // A worker that has come back was welcomed without its new copy, or may have lost part of an old one.
      const current = [...sessions.values()].every(({ open }) => open) && location.version === version;
      if (!current || location.shuffle.deleted)
        throw new ShoalError('UNAVAILABLE', 'its workers changed meanwhile');
    };

    await Promise.all(
      sources.map((store) => sessions.get(store)!.ask({ seal: { keys: [keyOf(location, store)] } })),
    );
    for (const store of fill) {
      checkUnchanged();
      await this.#pull(location, store, sessions.get(store)!, sources);
    }
    checkUnchanged();
    catalog.updateLocation(location, { stores, uneven: false });
  }

  async #pull(
    location: LocationState,
    store: string,
    session: WorkerSession,
    sources: readonly string[],
  ): Promise<void> {
    const { registry } = this.#parts;
    const others = sources.filter((source) => source !== store);
    const pull = (from: readonly string[]): Promise<unknown> => {
      const command = { copy: registry.assignment(location, store), sources: registry.endpoints(from) };
      return session.ask({ pull: command }, LONG_COMMAND_MS);
    };
    try {
      await pull(others);
    } catch (error) {
      // A directory that has been written off gets one try, as long as there is another copy to go on.
      const reliable = others.filter((source) => !registry.isWrittenOff(source));
      const enough = reliable.length > 0 || sources.includes(store);
      if (reliable.length === others.length || !enough || location.shuffle.deleted) throw error;
      await pull(reliable);
    }
  }
}
