import { sum } from '#common/collections';
import type { ClusterStatus, WorkerStatus } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';

/** How full or how busy a worker should be. The rest is for what comes while a new one starts. */
const TARGET = 0.7;
const COPIES = 2;
/** Shorter waits are how a full pool paces its writers. */
const WAITING_PUSHES = 1;
/** A heartbeat tells of one second, so load is averaged over about this long. */
const AVERAGE_MS = 60_000;

/** How many workers an autoscaler should run. docs/monitoring.md states the rule. */
export class WantedWorkers {
  readonly #clock: Pick<Clock, 'now'>;
  readonly #hasTier: boolean;
  #average: { load: number; at: number } | undefined;

  constructor(clock: Pick<Clock, 'now'>, hasTier: boolean) {
    this.#clock = clock;
    this.#hasTier = hasTier;
  }

  count({ workers, applications }: Pick<ClusterStatus, 'workers' | 'applications'>): number {
    // One that is restarting still holds its data, and one that is leaving counts where its data arrives.
    const serving = workers.filter(({ state }) => ['active', 'stopping', 'unreachable'].includes(state));
    const load = this.#averaged(sum(serving, (worker) => this.#loadOf(worker)));
    if (applications.length === 0) return 0;
    // With the tier on the disks are a cache, which is meant to fill.
    const filled = this.#hasTier ? 0 : workersFilled(serving);
    // An autoscaler counts these among its workers, though they take no data.
    const excluded = workers.filter(({ state }) => state === 'excluded').length;
    return Math.max(COPIES, Math.ceil(Math.max(load, filled) / TARGET)) + excluded;
  }

  #loadOf(worker: WorkerStatus): number {
    const { busy = 0, waitingPushes = 0 } = worker.vitals ?? {};
    // Its writers then wait for the object store, which more workers would not make faster.
    const spilling = this.#hasTier && worker.storedBytes >= TARGET * capacityOf(worker);
    return waitingPushes >= WAITING_PUSHES && !spilling ? 1 : busy;
  }

  /** A reading weighs by the time since the last, so more scrapers do not move the average faster. */
  #averaged(load: number): number {
    const at = this.#clock.now();
    const before = this.#average ?? { load, at };
    this.#average = { at, load: load + (before.load - load) * Math.exp((before.at - at) / AVERAGE_MS) };
    return this.#average.load;
  }
}

function capacityOf({ stores }: WorkerStatus): number {
  return sum(
    stores,
    ({ health, storedBytes, freeBytes }) => storedBytes + (health === 'failed' ? 0 : freeBytes),
  );
}

/** How many workers of the average size the stored data would fill. */
function workersFilled(workers: readonly WorkerStatus[]): number {
  const sized = workers.filter((worker) => capacityOf(worker) > 0);
  if (sized.length === 0) return 0;
  return (sized.length * sum(sized, ({ storedBytes }) => storedBytes)) / sum(sized, capacityOf);
}
