import pLimit, { type LimitFunction } from 'p-limit';
import { getOrAdd } from '#common/collections';
import { ShoalError } from '#common/errors';
import type { AttemptIds } from '#common/protocol/attempt-ids';
import { holdingsFrom, visitHoldings } from '#common/protocol/holdings';
import { IntervalSet } from '#common/protocol/interval-set';
import { checkInteger, MAX_PARTITIONS, MAX_RANGE_PARTITIONS } from '#common/protocol/limits';
import {
  type Export,
  type Fetch,
  type Interval,
  type ManifestQuery,
  type ManifestReplyInit,
  required,
} from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { nextTurn } from '#common/runtime/waiting';
import { type Copy, type Plan, Positions, type Selection, spansOf, type Storage } from '../storage/index.ts';
import { AttemptSets, fewOf } from './attempt-sets.ts';
import { inFetchOrder } from './fetch-order.ts';
import { countBatches, sizesByAttempt, sumSizes } from './manifest-answers.ts';
import { PairTables } from './pair-tables.ts';

const MAX_EXPORT_BATCHES = 65_536;
/** A fetch is planned about this far ahead, so that a long span costs no more heap than a short one. */
const CHUNKS_PER_PLAN = 16;
const BATCHES_PER_PLAN = 16_384;
/** Making a plan or an answer takes many times the heap that keeping it does, so a medium makes few at once. */
const PLANS_AT_ONCE = 4;

/** A cursor sends these batches of a copy next. */
export interface FetchPlan {
  readonly copy: Copy;
  readonly batches: Plan;
  /** Plans the batches after these, if there may be any. */
  readonly rest?: () => Promise<FetchPlan>;
  /** A reader that takes bundles has its set here. */
  readonly bundlesFor?: AttemptIds | undefined;
  /** An export is partial if the copy may hold more than one cursor covers. */
  readonly export?: { readonly partial: boolean };
}

/** Works out what a copy has for a reader, or for another copy. It serves whichever attempts are asked for. */
export class Fetches {
  readonly #clock: Clock;
  readonly #storage: Storage;
  readonly #tables: PairTables;
  readonly #sets = new AttemptSets();
  readonly #planBytes: number;
  readonly #turns = new Map<string, LimitFunction>();

  constructor(clock: Clock, storage: Storage, chunkBytes: number) {
    this.#clock = clock;
    this.#storage = storage;
    this.#tables = new PairTables(storage);
    this.#planBytes = chunkBytes * CHUNKS_PER_PLAN;
  }

  async manifests(request: ManifestQuery): Promise<ManifestReplyInit> {
    const set = this.#sets.resolve(request.attempts);
    const copy = await this.#storage.open(request.key);
    const query = { copy, set, span: checkSpan(request.partitions), skip: new IntervalSet(request.skip) };
    return this.#inTurn(copy, () => {
      if (request.sizes) return (request.byAttempt ? sizesByAttempt : sumSizes)(this.#storage, query);
      if (copy.partitions && holds(copy.partitions, query.span.from) && !fewOf(copy, set))
        return this.#tables.answer(query, request.attempts!.digest);
      return countBatches(this.#storage, query);
    });
  }

  async fetch(request: Fetch): Promise<FetchPlan> {
    const set = this.#sets.resolve(request.attempts);
    const copy = await this.#storage.open(request.key);
    const span = checkSpan(request.partitions);
    const starts = new Map(request.startAttempts.map((index, at) => [index, request.startNumbers[at] ?? 0]));
    const selection: Selection = {
      few: fewOf(copy, set),
      wants(batches, row) {
        const index = set.findFrom(copy.attempts.ids, batches.attempt(row));
        return (
          index >= 0 &&
          (batches.partition(row) !== span.from || batches.number(row) >= (starts.get(index) ?? 0))
        );
      },
    };
    return this.#plan(copy, span, selection, request.bundles ? set : undefined);
  }

  async export({ key, held, holdings }: Export): Promise<FetchPlan> {
    const copy = await this.#storage.open(key);
    if (!copy.sealed) throw new ShoalError('CONFLICT', 'a copy must be sealed before it is exported');
    const theirs = positionsIn(
      copy,
      held.length > 0 ? holdingsFrom(held.map((holding) => ({ holding, manifest: null }))) : holdings,
    );
    const lacking: Selection = {
      wants: (batches, row) => !theirs.has(batches.attempt(row), batches.position(row)),
    };
    const [batches, manifests] = await this.#inTurn(copy, () =>
      Promise.all(spansOf(copy).map((span) => this.#storage.plan(copy, span, lacking, MAX_EXPORT_BATCHES))),
    );
    for (const row of manifests!.rows()) batches!.addFrom(manifests!, row);
    return { copy, batches: batches!, export: { partial: batches!.length >= MAX_EXPORT_BATCHES } };
  }

  async #plan(
    copy: Copy,
    span: Interval,
    selection: Selection,
    bundlesFor: AttemptIds | undefined,
  ): Promise<FetchPlan> {
    const all = copy.partitions ?? span;
    const { sizeBytes, batches: count, count: streams } = copy.streams;
    const selected = selection.few ? (selection.few.numbers.length + 1) / (streams + 1) : 1;
    const share = Math.min(this.#planBytes / sizeBytes, BATCHES_PER_PLAN / count) / selected;
    const to = Math.min(span.to, span.from + Math.ceil((all.to - all.from) * share));
    const batches = await this.#inTurn(copy, async () =>
      inFetchOrder(await this.#storage.plan(copy, { from: span.from, to }, selection), copy.attempts),
    );
    const rest = (): Promise<FetchPlan> => this.#plan(copy, { from: to, to: span.to }, selection, bundlesFor);
    return { copy, batches, bundlesFor, rest: to < span.to ? rest : undefined };
  }

  /** Work on cached data never waits, so without a pause a crowd's requests would keep heartbeats and pushes out. */
  #inTurn<T>({ place }: Copy, work: () => Promise<T>): Promise<T> {
    const turn = getOrAdd(this.#turns, place, () => pLimit(PLANS_AT_ONCE));
    return turn(() => nextTurn(this.#clock).then(work));
  }
}

function positionsIn({ attempts }: Copy, holdings: Uint8Array): Positions {
  const positions = new Positions();
  visitHoldings(holdings, (idAt, intervals) => {
    const attempt = attempts.find(holdings, idAt);
    if (attempt >= 0) for (const { from, to } of intervals) positions.add(attempt, from, to);
  });
  return positions;
}

function holds({ from, to }: Interval, partition: number): boolean {
  return partition >= from && partition < to;
}

function checkSpan(field: Interval | null): Interval {
  const span = required(field, 'partitions');
  checkInteger('the first partition', span.from, 0, MAX_PARTITIONS - 1);
  checkInteger('the number of partitions', span.to - span.from, 1, MAX_RANGE_PARTITIONS);
  return span;
}
