import { getOrAdd } from '#common/collections';
import type { Risk, RiskCounts, WorkerName } from '#common/protocol/messages';
import type { Repairer } from '../healing/repairer.ts';
import type { Catalog } from '../state/catalog.ts';
import { isInStore, type LocationState, type ShuffleState } from '../state/entities.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import { LossSurvey, type SurveyParts } from './loss-survey.ts';
import { RISK_STATES, riskOf } from './risk-words.ts';

/** A view serves for this many times as long as it took to make, which bounds the master's time for them. */
const REST_FACTOR = 10;
const MAX_REST_MS = 5000;
const [SAFE, UNREPLICATED] = [riskOf('safe'), riskOf('unreplicated')];

interface RiskParts extends SurveyParts {
  readonly catalog: Catalog;
  readonly repairer: Repairer;
}

/** `gone` means that no copy is waited for any longer. */
type Exposure = 'one-copy' | 'unreadable' | 'gone';

interface View {
  /** It has only the shuffles with an exposed location. */
  readonly risks: Map<ShuffleState, Risk>;
  /** Data cannot be read without the workers that have these ids. */
  readonly needed: Set<string>;
  /** Data lacks a copy without these. */
  readonly missed: Set<string>;
  repairable: number;
}

/** Says what holds for each shuffle's data. It looks only at the locations that the repairer has found wanting. */
export class Risks {
  readonly #parts: RiskParts;
  readonly #survey: LossSurvey;
  #view: View | undefined;
  #renewAt = -Infinity;
  /** The view was made or checked in this synchronous step. */
  #isFresh = false;

  constructor(parts: RiskParts) {
    this.#parts = parts;
    this.#survey = new LossSurvey(parts);
  }

  of(shuffle: ShuffleState): Risk {
    const exposed = this.#look().risks.get(shuffle);
    if (exposed) return exposed;
    const lostMaps = shuffle.winners.lostMaps();
    if (lostMaps.length > 0) return riskOf('lost', { lostMaps });
    const { shape, objects, locations } = shuffle;
    const isSafe = shape.copies > 1 || (objects.size > 0 && locations.every((all) => all.every(isInStore)));
    return isSafe ? SAFE : UNREPLICATED;
  }

  count(shuffles: Iterable<ShuffleState>): RiskCounts {
    const counts = RISK_STATES.map(() => 0);
    for (const shuffle of shuffles) counts[this.of(shuffle).level]!++;
    const [safe = 0, unreplicated = 0, oneCopy = 0, unreadable = 0, lost = 0] = counts;
    const worst = RISK_STATES[counts.findLastIndex((count) => count > 0)] ?? 'safe';
    return { worst, safe, unreplicated, oneCopy, unreadable, lost };
  }

  /** Says what the worker's absence costs. */
  without({ id }: KnownWorker): 'data' | 'copies' | 'nothing' {
    const { needed, missed } = this.#look();
    if (needed.has(id)) return 'data';
    return missed.has(id) ? 'copies' : 'nothing';
  }

  /** Counts the locations that lack a copy in a safe place, and have one from which to make it. */
  get repairable(): number {
    return this.#look().repairable;
  }

  /** Keeps the progress of repairs and the surveys of losses going while nobody asks. */
  tick(): void {
    this.#look();
  }

  #look(): View {
    const { clock } = this.#parts;
    if (this.#isFresh) return this.#view!;
    const startedAt = clock.now();
    if (startedAt >= this.#renewAt) {
      this.#view = this.#makeView();
      this.#renewAt = clock.now() + Math.min(MAX_REST_MS, (clock.now() - startedAt) * REST_FACTOR);
    }
    this.#isFresh = true;
    queueMicrotask(() => (this.#isFresh = false));
    return this.#view!;
  }

  #makeView(): View {
    const { catalog, tracker, repairer } = this.#parts;
    const due = repairer.toRepair();
    const view: View = { risks: new Map(), needed: new Set(), missed: new Set(), repairable: due.length };
    const isStoreServed = tracker.all().some(({ session, tier }) => session && tier?.ready);
    const unserved = (isStoreServed ? [] : [...catalog.shuffles.values()])
      .filter(({ objects }) => objects.size > 0)
      .flatMap(({ locations }) => locations.flat().filter(isInStore));
    const exposed = new Map<ShuffleState, Record<Exposure, LocationState[]>>();
    for (const location of [...due, ...unserved]) {
      const exposure = this.#exposureOf(location, isStoreServed);
      if (!exposure) continue;
      const own = getOrAdd(exposed, location.shuffle, () => ({ 'one-copy': [], unreadable: [], gone: [] }));
      own[exposure].push(location);
      if (exposure !== 'one-copy' && !isInStore(location)) view.repairable--;
    }
    for (const [shuffle, locations] of exposed) {
      const risk = this.#judge(shuffle, locations, view);
      if (risk) view.risks.set(shuffle, risk);
    }
    return view;
  }

  #exposureOf(location: LocationState, isStoreServed: boolean): Exposure | undefined {
    const { tracker } = this.#parts;
    const { stores, object, uneven, shuffle } = location;
    const readable = stores.filter((store) => this.#isReadable(store));
    if (readable.length === 0 && !(object && isStoreServed))
      return object || !stores.every((store) => tracker.isWrittenOff(store)) ? 'unreadable' : 'gone';
    if (isInStore(location) || shuffle.shape.copies === 1) return undefined;
    // Copies that may differ do not stand in for each other.
    return uneven || readable.filter((store) => this.#stays(store)).length < 2 ? 'one-copy' : undefined;
  }

  #isReadable(store: string): boolean {
    const worker = this.#parts.tracker.ownerOf(store);
    return worker !== undefined && worker.serves(store) && worker.report(store).health !== 'failed';
  }

  #stays(store: string): boolean {
    return this.#isReadable(store) && this.#parts.tracker.ownerOf(store)!.departure !== 'STOPPING';
  }

  /** A location that is gone stays listed after its maps have run again, and then no longer matters. */
  #judge(shuffle: ShuffleState, exposed: Record<Exposure, LocationState[]>, view: View): Risk | undefined {
    const { gone, 'one-copy': short } = exposed;
    const loss = gone.length > 0 ? this.#survey.of(shuffle, gone) : undefined;
    const foreseen = [...(loss?.winners ?? [])].filter((winner) => shuffle.winners.stands(winner));
    const unnamed = loss?.unnamed ?? 0;
    const unreadable = loss ? exposed.unreadable : [...exposed.unreadable, ...gone];
    const holders = this.#absentFrom(foreseen.length + unnamed > 0 ? gone : [], view.needed);
    const awaited = this.#absentFrom(
      unreadable.filter((location) => !isInStore(location)),
      view.needed,
    );
    const missed = this.#absentFrom(short, view.missed);
    const repair = this.#repairOf(shuffle, short);
    const lostMaps = [...shuffle.winners.lostMaps(), ...foreseen.map(({ map }) => map)].sort((a, b) => a - b);
    if (lostMaps.length + unnamed > 0) {
      const lostMapCount = lostMaps.length + unnamed;
      return riskOf('lost', { ...repair, lostMaps, lostMapCount, workers: holders });
    }
    const needsStore = unreadable.some(({ object }) => object);
    if (unreadable.length > 0) return riskOf('unreadable', { ...repair, workers: awaited, needsStore });
    return short.length > 0 ? riskOf('one-copy', { ...repair, workers: missed }) : undefined;
  }

  /** Names the workers whose copies of these locations cannot be counted on, and adds their ids to `noted`. */
  #absentFrom(locations: readonly LocationState[], noted: Set<string>): WorkerName[] {
    const absent = [...new Set(locations.flatMap(({ stores }) => stores))]
      .filter((store) => !this.#stays(store))
      .flatMap((store) => this.#parts.tracker.lastOwnerOf(store) ?? []);
    for (const { id } of absent) noted.add(id);
    return [...new Set(absent)].map(({ id, name }) => ({ id, address: name }));
  }

  #repairOf(
    shuffle: ShuffleState,
    short: readonly LocationState[],
  ): Pick<Risk, 'repairsLeft' | 'repairsDone' | 'blockedBy'> {
    const { repairer } = this.#parts;
    const { repairsLeft = 0, repairsDone = 0 } = this.#view?.risks.get(shuffle) ?? {};
    const blocked = short.find((location) => !repairer.isRunning(location) && repairer.blockedBy(location));
    return {
      repairsLeft: short.length,
      repairsDone: short.length === 0 ? 0 : repairsDone + Math.max(0, repairsLeft - short.length),
      blockedBy: (blocked && repairer.blockedBy(blocked)) ?? '',
    };
  }
}
