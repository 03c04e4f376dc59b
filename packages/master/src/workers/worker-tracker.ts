import { sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import type {
  CopyAssignmentInit,
  CopyKey,
  Endpoint,
  Heartbeat,
  Registration,
  TierReport,
} from '#common/protocol/messages';
import { partitionsOf } from '#common/protocol/ids';
import { seconds } from '#common/runtime/waiting';
import type { LiveSettings } from '#common/settings/live';
import type { Log } from '../events.ts';
import type { Catalog } from '../state/catalog.ts';
import type { LocationState, WorkerState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import { KnownWorker } from './known-worker.ts';
import type { WorkerSession } from './worker-session.ts';

/** A worker this silent gets no new work, long before `rss.worker.timeout` makes it lost. */
const SILENCE_MS = 5000;
/** How long a lost worker that holds nothing stays in the status. */
const REMEMBER_MS = 3600_000;
/** A worker that keeps trying finds the master within this time. */
const MAX_GRACE_MS = 30_000;

export function keyOf({ shuffle, range, epoch }: LocationState, store: string): CopyKey {
  return { shuffle: shuffle.shape.id, range, epoch, store };
}

function judgeTier({ marker, problem }: TierReport, wanted: string): KnownWorker['tier'] {
  const isOther = marker !== '' && marker !== wanted;
  return {
    ready: marker !== '' && !isOther,
    problem: isOther ? "its rss.storage.remote is not the master's" : problem,
  };
}

/** Which workers there are, which stores they have, and whether they are alive. */
export class WorkerTracker {
  readonly #catalog: Catalog;
  readonly #uptime: Uptime;
  readonly #log: Log;
  readonly #live: LiveSettings;
  readonly #workers = new Map<string, KnownWorker>();
  readonly #owners = new Map<string, KnownWorker>();
  #contactAt = 0;
  #graceUntil = 0;
  /** A stamp of the last change to any endpoint. */
  changedAt: number;
  /** This time is in the master's uptime. */
  firstAdmittedAt = Infinity;

  constructor(catalog: Catalog, uptime: Uptime, log: Log, live: LiveSettings) {
    this.#catalog = catalog;
    this.#uptime = uptime;
    this.#log = log;
    this.#live = live;
    this.changedAt = catalog.stamp();
    for (const { registration } of catalog.workers.values()) this.#insert(new KnownWorker(registration, 0));
  }

  get #timeoutMs(): number {
    return this.#live.get('worker.timeout');
  }

  all(): KnownWorker[] {
    return [...this.#workers.values()];
  }

  get(id: string): KnownWorker | undefined {
    return this.#workers.get(id);
  }

  /** The worker that has this store, unless it is lost. */
  ownerOf(store: string): KnownWorker | undefined {
    const owner = this.#owners.get(store);
    return owner?.lost ? undefined : owner;
  }

  isLeaving(worker: KnownWorker): boolean {
    return worker.departure === 'FOR_GOOD' || (this.#catalog.workers.get(worker.id)?.leaving ?? false);
  }

  marksOf(worker: KnownWorker): WorkerState {
    return this.#catalog.workers.get(worker.id)!;
  }

  mark(worker: KnownWorker, marks: Partial<Omit<WorkerState, 'registration'>>): void {
    this.#catalog.putWorker({ registration: { ...worker.registration, stores: worker.stores }, ...marks });
  }

  /** Gives the store's worker even if that is lost. */
  lastOwnerOf(store: string): KnownWorker | undefined {
    return this.#owners.get(store);
  }

  heartbeat(worker: KnownWorker, heartbeat: Heartbeat): void {
    // What was wrong from the start is new too.
    const before = new Map(
      worker.stores.map(({ id, health }) => [id, worker.hasReported ? health : 'healthy']),
    );
    worker.heartbeat(heartbeat, this.#uptime.now());
    worker.tier = heartbeat.tier && judgeTier(heartbeat.tier, this.#catalog.state.marker);
    for (const { id, path, health, problem } of worker.stores) {
      if (health === before.get(id)) continue;
      if ([health, before.get(id)].includes('unresponsive')) this.#endpointsChanged(worker);
      const text = `directory ${path} is ${health}${problem && `: ${problem}`}`;
      this.#log[health === 'healthy' ? 'info' : 'warn']({ worker: worker.id, address: worker.name }, text);
    }
    const httpPort = heartbeat.vitals?.httpPort;
    if (httpPort && httpPort !== this.marksOf(worker).httpPort) this.mark(worker, { httpPort });
  }

  /** A store that has been failed for as long as makes a worker lost is no longer waited for. */
  isWrittenOff(store: string): boolean {
    const owner = this.ownerOf(store);
    const now = this.#uptime.now();
    return owner ? now - (owner.failedAt(store) ?? Infinity) > this.#timeoutMs : now >= this.#graceUntil;
  }

  /**
   * A worker or a client has got through. If nobody has for long, it may be the master that was cut off, so
   * lost workers get time to come back before their data is given up.
   */
  noteContact(): void {
    const now = this.#uptime.now();
    if (now - this.#contactAt > this.#timeoutMs / 2)
      this.#graceUntil = now + Math.min(this.#timeoutMs, MAX_GRACE_MS);
    this.#contactAt = now;
  }

  copiesOn(worker: KnownWorker): number {
    return sum(worker.stores, ({ id }) => this.#catalog.copies.copiesOn(id));
  }

  slotsUsedOn(worker: KnownWorker): number {
    return sum(worker.stores, ({ id }) => this.#catalog.copies.slotsUsed(id));
  }

  endpoints(stores: readonly string[]): Endpoint[] {
    return stores.flatMap((store) => this.ownerOf(store)?.endpoint(store) ?? []);
  }

  /** What a store must be told to hold its copy of a location. */
  assignment(location: LocationState, store: string): CopyAssignmentInit {
    const { shape, application } = location.shuffle;
    const endpoints = this.endpoints(location.stores);
    const index = location.stores.indexOf(store);
    // Without its peer a copy would acknowledge pushes alone, so it takes none.
    const open = !location.sealed && endpoints.length === location.stores.length;
    return {
      key: keyOf(location, store),
      partitions: partitionsOf(shape, location.range),
      owner: shape.application,
      user: application.record.user,
      incarnation: open ? endpoints[index]!.incarnation : '',
      peer: open ? endpoints[index + 1] : null,
      second: open && index > 0,
    };
  }

  admit(registration: Registration, session: WorkerSession): KnownWorker {
    const previous = this.#workers.get(registration.worker);
    const worker = new KnownWorker(registration, this.#uptime.now(), session);
    for (const { id } of registration.stores) {
      const owner = this.#owners.get(id);
      if (owner?.registration.incarnation !== registration.incarnation) this.#sealAfterRestart(id);
      if (owner && owner !== previous) this.#takeStore(owner, id);
    }
    if (previous) this.#remove(previous, new ShoalError('UNAVAILABLE', `worker ${previous.name} came back`));
    if (previous && !previous.awaited) worker.returnedAt = worker.heardAt;
    this.#insert(worker);
    this.#catalog.putWorker({ registration });
    this.firstAdmittedAt = Math.min(this.firstAdmittedAt, worker.heardAt);
    if (previous) this.#endpointsChanged(previous);
    worker.admittedAt = this.#endpointsChanged(worker);
    this.#log.info({ worker: worker.id, address: worker.name }, 'worker registered');
    return worker;
  }

  forget(worker: KnownWorker): void {
    this.#remove(worker, new ShoalError('UNAVAILABLE', `worker ${worker.name} has left the cluster`));
    this.#catalog.removeWorker(worker.id);
  }

  checkSilence(): void {
    for (const worker of this.#workers.values()) {
      const silentMs = this.#uptime.now() - worker.heardAt;
      if (silentMs > Math.min(SILENCE_MS, this.#timeoutMs) && worker.session) {
        this.#log.warn({ worker: worker.id, address: worker.name }, 'worker has gone silent');
        worker.session.close(new ShoalError('UNAVAILABLE', `worker ${worker.name} has gone silent`));
      }
      if (silentMs > this.#timeoutMs && !worker.lost) {
        worker.lost = true;
        this.#endpointsChanged(worker);
        this.#log.warn({ worker: worker.id, address: worker.name }, `worker lost after ${seconds(silentMs)}`);
      }
      if (silentMs > this.#timeoutMs + REMEMBER_MS && this.copiesOn(worker) === 0) this.forget(worker);
    }
  }

  /** Outdates the layouts that have one of the worker's stores, and no other. It gives the stamp. */
  #endpointsChanged({ stores }: KnownWorker): number {
    const stamp = (this.changedAt = this.#catalog.stamp());
    for (const { id } of stores)
      for (const { shuffle } of this.#catalog.copies.locationsOn(id)) shuffle.changedAt = stamp;
    return stamp;
  }

  /** A restarted worker cannot know what it had acknowledged from memory, so the other copy must say. */
  #sealAfterRestart(store: string): void {
    for (const location of this.#catalog.copies.locationsOn(store)) {
      this.#catalog.updateLocation(location, {
        sealed: true,
        uneven: location.object ? location.uneven : location.stores.length > 1,
      });
    }
  }

  #takeStore(from: KnownWorker, store: string): void {
    from.forgetStore(store);
    this.mark(from, {});
  }

  #insert(worker: KnownWorker): void {
    this.#workers.set(worker.id, worker);
    for (const { id } of worker.stores) this.#owners.set(id, worker);
  }

  #remove(worker: KnownWorker, reason: ShoalError): void {
    worker.session?.close(reason);
    this.#workers.delete(worker.id);
    for (const { id } of worker.stores) this.#owners.delete(id);
  }
}
