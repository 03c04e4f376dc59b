import { groupBy, sum } from '#common/collections';
import type { MasterStatus, Overview, Sample, WorkerStatus } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { Applications } from '../applications.ts';
import { workerStatus } from '../cluster-status.ts';
import type { Repairer } from '../healing/repairer.ts';
import { type Caller, visibleUser } from '../security/access.ts';
import type { Catalog } from '../state/catalog.ts';
import type { KeyValueStore } from '../store/key-value-store.ts';
import type { TierHealth } from '../tier/tier-health.ts';
import type { Reachability } from '../workers/reachability.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import { clusterProblems, shuffleProblems } from './problems.ts';

const SAMPLE_EVERY_MS = 1000;
const SAMPLES_KEPT = 300;
const PROBLEMS_SHOWN = 50;

interface OverviewParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly applications: Applications;
  readonly repairer: Repairer;
  readonly reachability: Reachability;
  readonly store: Pick<KeyValueStore, 'shortage'>;
  readonly tier: TierHealth;
  readonly clock: Clock;
  readonly masters: () => MasterStatus[];
}

/** The cluster at a glance, and its last few minutes, so that a console has charts as soon as it opens. */
export class Overviews {
  readonly #parts: OverviewParts;
  readonly #history: Sample[] = [];
  #sampledAt = -Infinity;

  constructor(parts: OverviewParts) {
    this.#parts = parts;
  }

  tick(): void {
    const now = this.#parts.clock.now();
    if (now - this.#sampledAt < SAMPLE_EVERY_MS) return;
    this.#sampledAt = now;
    if (this.#history.push(this.#sample(this.#workers())) > SAMPLES_KEPT) this.#history.shift();
  }

  for(caller: Caller, withHistory: boolean): Overview {
    const { catalog, applications, repairer, reachability, store, tier, tracker } = this.#parts;
    const [workers, masters] = [this.#workers(), this.#parts.masters()];
    const visible = applications.visibleTo(visibleUser(caller));
    const shuffles = visible.flatMap((application) => [...application.shuffles]);
    const problems = [
      ...shuffles.flatMap(shuffleProblems),
      ...clusterProblems({
        masters,
        workers,
        locationsShort: repairer.toRepair().length,
        shortage: store.shortage?.(),
        movesOut: tier.working,
      }),
      ...tier.problems(tracker.all()),
      ...reachability.problems(),
    ].sort((a, b) => Number(b.severity === 'critical') - Number(a.severity === 'critical'));
    return {
      cluster: catalog.state.cluster,
      user: caller.user,
      admin: caller.admin,
      masters,
      workers: workers.length,
      activeWorkers: workers.filter(({ state }) => state === 'active').length,
      applications: visible.length,
      shuffles: shuffles.length,
      now: this.#sample(workers),
      history: withHistory ? this.#history : [],
      problems: problems.slice(0, PROBLEMS_SHOWN),
      problemCount: problems.length,
    };
  }

  #workers(): WorkerStatus[] {
    const { tracker } = this.#parts;
    return tracker.all().map((worker) => workerStatus(tracker, worker));
  }

  /** Workers of one host that share a file system each report all of its room. */
  #freeBytes(workers: readonly WorkerStatus[]): number {
    const byFileSystem = new Map<string, number>();
    for (const { id, stores } of workers) {
      const host = this.#parts.tracker.get(id)!.registration.hostId || id;
      for (const [device, sharers] of groupBy(stores, (one) => one.device || one.id))
        byFileSystem.set(
          `${device}/${host}`,
          sum(sharers, ({ freeBytes }) => freeBytes),
        );
    }
    return sum(byFileSystem.values(), (bytes) => bytes);
  }

  #sample(all: readonly WorkerStatus[]): Sample {
    const workers = all.filter(({ state }) => state !== 'unreachable' && state !== 'lost');
    const stores = workers.flatMap((worker) => worker.stores);
    return {
      timeMs: this.#parts.clock.wallTime(),
      pushRate: sum(workers, ({ vitals }) => vitals?.pushRate ?? 0),
      fetchRate: sum(workers, ({ vitals }) => vitals?.fetchRate ?? 0),
      flushRate: sum(workers, ({ vitals }) => vitals?.flushRate ?? 0),
      poolBytes: sum(stores, ({ poolBytes }) => poolBytes),
      poolUsedBytes: sum(stores, ({ poolUsedBytes }) => poolUsedBytes),
      storedBytes: sum(stores, ({ storedBytes }) => storedBytes),
      freeBytes: this.#freeBytes(workers),
      slots: sum(workers, ({ state, slots }) => (state === 'active' ? slots : 0)),
      slotsUsed: sum(workers, ({ slotsUsed }) => slotsUsed),
    };
  }
}
