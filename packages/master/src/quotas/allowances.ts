import { getOrAdd, sum } from '#common/collections';
import type { Allowance, PartitionSizes, Usage } from '#common/protocol/messages';
import { UNLIMITED } from '#common/settings/security-keys';
import type { Catalog } from '../state/catalog.ts';
import type { ApplicationState, LocationState, ShuffleState } from '../state/entities.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';
import type { Quotas } from './quotas.ts';

/** What a range's partitions hold in its sealed epochs. */
interface Carried {
  readonly epochs: Set<number>;
  readonly bytes: number[];
}

/** Workers enforce the quotas on bytes. This hears what they hold, and tells them how much more they may take. */
export class Allowances {
  readonly #catalog: Catalog;
  readonly #tracker: WorkerTracker;
  readonly #quotas: Quotas;
  readonly #carried = new WeakMap<ShuffleState, Map<number, Carried>>();

  constructor(catalog: Catalog, tracker: WorkerTracker, quotas: Quotas) {
    this.#catalog = catalog;
    this.#tracker = tracker;
    this.#quotas = quotas;
  }

  /** Each worker is offered all the room, and reports early enough that together they pass it by little. */
  for(worker: KnownWorker, application: ApplicationState): Allowance {
    const allowance = {
      application: application.record.key,
      ceilingBytes: UNLIMITED,
      quotaBytes: UNLIMITED,
      holder: '',
      held: [],
      partitionBytes: this.#quotas.partitionCap(application),
    };
    const [tightest] = this.#quotas
      .holders(application)
      .filter(({ limits }) => limits.bytes !== UNLIMITED)
      .map((holder) => ({ holder, room: this.#quotas.room(holder) }))
      .sort((a, b) => a.room - b.room);
    if (!tightest) return allowance;
    const held = worker.stores.map(({ id: store }) => ({
      store,
      bytes: sum(application.shuffles, ({ usage }) => usage.get(store)?.bytes ?? 0),
    }));
    const { name: holder, limits } = tightest.holder;
    const ceilingBytes = sum(held, ({ bytes }) => bytes) + tightest.room;
    return { ...allowance, holder, held, quotaBytes: limits.bytes, ceilingBytes };
  }

  reported(worker: KnownWorker, { shuffles }: Usage): void {
    const changed = new Set<ApplicationState>();
    for (const { shuffle: id, store, bytes, occupiedBytes } of shuffles) {
      const shuffle = this.#catalog.shuffles.get(id);
      shuffle?.usage.set(store, { bytes, occupiedBytes });
      if (shuffle) changed.add(shuffle.application);
    }
    this.#send(worker, [...changed].filter(this.#isLimited.bind(this)));
  }

  /** A shuffle was deleted. */
  freed(application: ApplicationState): void {
    const [own, user] = this.#quotas.holders(application);
    if (user.limits.bytes !== UNLIMITED) this.publish([...user.applications]);
    else if (own.limits.bytes !== UNLIMITED) this.publish([application]);
  }

  publish(applications: readonly ApplicationState[]): void {
    const storing = applications.filter(({ shuffles }) => shuffles.size > 0);
    for (const worker of this.#tracker.all()) this.#send(worker, storing);
  }

  /** The cap on a partition spans its epochs, which lie on different workers. */
  sealed({ shuffle, range, epoch }: LocationState, { bytes }: PartitionSizes): void {
    if (bytes.length === 0 || this.#quotas.partitionCap(shuffle.application) === UNLIMITED) return;
    let ranges = this.#carried.get(shuffle);
    if (!ranges) this.#carried.set(shuffle, (ranges = new Map<number, Carried>()));
    const carried = getOrAdd(ranges, range, () => ({ epochs: new Set<number>(), bytes: [] as number[] }));
    if (carried.epochs.has(epoch)) return;
    carried.epochs.add(epoch);
    for (const [index, more] of bytes.entries()) carried.bytes[index] = (carried.bytes[index] ?? 0) + more;
    this.carry(shuffle.locations[range]!.at(-1)!);
  }

  carry(location: LocationState): void {
    const bytes = this.#carried.get(location.shuffle)?.get(location.range)?.bytes;
    const [first = ''] = location.stores;
    if (bytes && !location.sealed)
      this.#tracker.ownerOf(first)?.session?.tell({ carry: { key: keyOf(location, first), bytes } });
  }

  #isLimited(application: ApplicationState): boolean {
    return this.#quotas.holders(application).some(({ limits }) => limits.bytes !== UNLIMITED);
  }

  #send(worker: KnownWorker, applications: readonly ApplicationState[]): void {
    if (applications.length > 0)
      worker.session?.tell({ allowances: applications.map((one) => this.for(worker, one)) });
  }
}
