import { sum } from '#common/collections';
import type { MasterStatus, Overview, Sample, WorkerStatus } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { Settings } from '#common/settings/keys';
import type { Applications } from '../applications.ts';
import { type Caller, visibleUser } from '../security/access.ts';
import type { Catalog } from '../state/catalog.ts';
import type { KeyValueStore } from '../store/key-value-store.ts';
import type { TierHealth } from '../tier/tier-health.ts';
import { freeBytesOf } from '../workers/disk-totals.ts';
import type { Reachability } from '../workers/reachability.ts';
import { workerFacts } from '../workers/worker-facts.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import { clusterProblems, shuffleProblems } from './problems.ts';
import type { Risks } from './risks.ts';

const SAMPLE_EVERY_MS = 1000;
const SAMPLES_KEPT = 300;
const PROBLEMS_SHOWN = 50;

interface OverviewParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly applications: Applications;
  readonly risks: Risks;
  readonly settings: Settings;
  readonly workersAreBack: () => boolean;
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
    // Until then every location looks exposed, and a new leader has better things to do.
    if (this.#parts.workersAreBack()) this.#parts.risks.tick();
    if (this.#history.push(this.#sample(this.#workers())) > SAMPLES_KEPT) this.#history.shift();
  }

  for(caller: Caller, withHistory: boolean): Overview {
    const { catalog, applications, risks, reachability, store, tier, tracker } = this.#parts;
    const [workers, masters] = [this.#workers(), this.#parts.masters()];
    const visible = applications.visibleTo(visibleUser(caller));
    const shuffles = visible.flatMap((application) => [...application.shuffles]);
    const problems = [
      ...shuffles
        .map((shuffle) => ({ shuffle, risk: risks.of(shuffle) }))
        .sort((a, b) => b.risk.level - a.risk.level)
        .flatMap(({ shuffle, risk }) => shuffleProblems(shuffle, risk)),
      ...clusterProblems({
        masters,
        workers,
        locationsShort: risks.repairable,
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
      risks: risks.count(shuffles),
      remoteBytes: sum(shuffles, ({ objectBytes }) => objectBytes),
      liveIntervalMs: this.#parts.settings['http.live.interval'],
    };
  }

  #workers(): WorkerStatus[] {
    const { tracker, risks } = this.#parts;
    return tracker
      .all()
      .map((worker) => Object.assign(workerFacts(tracker, worker), { absenceCosts: risks.without(worker) }));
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
      // What an unreachable worker last reported is still on its disks.
      storedBytes: sum(all, ({ state, storedBytes }) => (state === 'lost' ? 0 : storedBytes)),
      freeBytes: freeBytesOf(this.#parts.tracker.all()),
      slots: sum(workers, ({ state, slots }) => (state === 'active' ? slots : 0)),
      slotsUsed: sum(workers, ({ slotsUsed }) => slotsUsed),
      blind: !this.#parts.workersAreBack() || (workers.length === 0 && all.length > 0),
    };
  }
}
