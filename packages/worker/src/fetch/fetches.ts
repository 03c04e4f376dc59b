import pLimit, { type LimitFunction } from 'p-limit';
import { getOrAdd } from '#common/collections';
import { ShoalError } from '#common/errors';
import { IntervalSet } from '#common/protocol/interval-set';
import { checkInteger, MAX_PARTITIONS, MAX_RANGE_PARTITIONS } from '#common/protocol/limits';
import { type Export, type Fetch, type Interval, required } from '#common/protocol/messages';
import type { ManifestQuery, ManifestReplyInit } from '#common/protocol/messages';
import { type Copy, type Filter, type Plan, spansOf, type Storage } from '../storage/index.ts';
import { AttemptSets } from './attempt-sets.ts';
import { inFetchOrder } from './fetch-order.ts';
import { countBatches, sizesByAttempt, sumSizes } from './manifest-answers.ts';
import type { ManifestCache } from './manifests.ts';
import { PairTables } from './pair-tables.ts';

const MAX_EXPORT_BATCHES = 65_536;
/** Sets of this many attempts get tables. Smaller ones come and go, as with readers that follow, and share excerpts of manifests instead. */
const TABLES_FROM = 512;
/** A fetch is planned about this far ahead, so that a long span costs no more heap than a short one. */
const CHUNKS_PER_PLAN = 16;
const BATCHES_PER_PLAN = 8192;
/** Making a plan or an answer takes many times the heap that keeping it does, so a store makes few at once. */
const PLANS_AT_ONCE = 4;

/** A cursor sends these batches of a copy next. */
export interface FetchPlan {
  readonly copy: Copy;
  readonly batches: Plan;
  /** Plans the batches after these, if there may be any. */
  readonly rest?: () => Promise<FetchPlan>;
  /** An export is partial if the copy may hold more than one cursor covers. */
  readonly export?: { readonly partial: boolean };
}

/** Works out what a copy has for a reader, or for another copy. It serves whichever attempts are asked for. */
export class Fetches {
  readonly #storage: Storage;
  readonly #manifests: ManifestCache;
  readonly #tables: PairTables;
  readonly #sets = new AttemptSets();
  readonly #planBytes: number;
  readonly #turns = new Map<string, LimitFunction>();

  constructor(storage: Storage, manifests: ManifestCache, chunkBytes: number) {
    this.#storage = storage;
    this.#manifests = manifests;
    this.#tables = new PairTables(storage);
    this.#planBytes = chunkBytes * CHUNKS_PER_PLAN;
  }

  async manifests(request: ManifestQuery): Promise<ManifestReplyInit> {
    const copy = this.#storage.get(request.key);
    const attempts = this.#sets.resolve(request.attempts);
    const span = checkSpan(request.partitions);
    const skip = new IntervalSet(request.skip);
    if (
      !request.sizes &&
      attempts.size >= TABLES_FROM &&
      copy.partitions &&
      holds(copy.partitions, span.from)
    )
      return this.#inTurn(copy, () =>
        this.#tables.answer(copy, request.attempts!.digest, attempts, span, skip),
      );
    const asked = new Map(
      [...attempts].filter(([attempt, index]) => copy.streams.has(attempt) && !skip.has(index)),
    );
    const query = { copy, span, asked };
    return this.#inTurn(copy, () => {
      if (!request.sizes) return countBatches(this.#manifests, query, attempts.size);
      return (request.byAttempt ? sizesByAttempt : sumSizes)(this.#storage, query);
    });
  }

  async fetch(request: Fetch): Promise<FetchPlan> {
    const copy = this.#storage.get(request.key);
    const attempts = this.#sets.resolve(request.attempts);
    const span = checkSpan(request.partitions);
    const starts = new Map(
      request.startAttempts.map((attempt, at) => [attempt, request.startNumbers[at] ?? 0]),
    );
    return this.#plan(copy, span, (batches, row) => {
      const index = attempts.get(batches.stream(row).attempt);
      if (index === undefined) return false;
      return batches.partition(row) !== span.from || batches.number(row) >= (starts.get(index) ?? 0);
    });
  }

  async export(request: Export): Promise<FetchPlan> {
    const copy = this.#storage.get(request.key);
    if (!copy.sealed) throw new ShoalError('CONFLICT', 'a copy must be sealed before it is exported');
    const held = new Map(request.held.map(({ attempt, positions }) => [attempt, new IntervalSet(positions)]));
    const isLacking: Filter = (batches, row) =>
      !held.get(batches.stream(row).attempt)?.has(batches.position(row));
    const [batches, manifests] = await this.#inTurn(copy, () =>
      Promise.all(spansOf(copy).map((span) => this.#storage.plan(copy, span, isLacking, MAX_EXPORT_BATCHES))),
    );
    for (const row of manifests!.rows()) batches!.addFrom(manifests!, row);
    return { copy, batches: batches!, export: { partial: batches!.length >= MAX_EXPORT_BATCHES } };
  }

  async #plan(copy: Copy, span: Interval, wanted: Filter): Promise<FetchPlan> {
    const all = copy.partitions ?? span;
    const share = Math.min(this.#planBytes / copy.sizeBytes, BATCHES_PER_PLAN / copy.batches);
    const to = Math.min(span.to, span.from + Math.ceil((all.to - all.from) * share));
    const batches = await this.#inTurn(copy, async () =>
      inFetchOrder(await this.#storage.plan(copy, { from: span.from, to }, wanted)),
    );
    return {
      copy,
      batches,
      rest: to < span.to ? () => this.#plan(copy, { from: to, to: span.to }, wanted) : undefined,
    };
  }

  #inTurn<T>({ key }: Copy, work: () => Promise<T>): Promise<T> {
    return getOrAdd(this.#turns, key.store, () => pLimit(PLANS_AT_ONCE))(work);
  }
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
