import pLimit, { type LimitFunction } from 'p-limit';
import { getOrAdd } from '#common/collections';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { IntervalSet } from '#common/protocol/interval-set';
import { checkInteger, MAX_PARTITIONS, MAX_RANGE_PARTITIONS } from '#common/protocol/limits';
import { type Export, type Fetch, type Interval, required } from '#common/protocol/messages';
import type { ManifestQuery, ManifestReplyInit } from '#common/protocol/messages';
import type { Copy, Entry, Stream } from '../storage/copy.ts';
import { listEntries, spansOf } from '../storage/entries.ts';
import { scrubSoon } from '../storage/scrub.ts';
import type { Storage } from '../storage/storage.ts';
import type { Store } from '../storage/store.ts';
import { AttemptSets } from './attempt-sets.ts';
import { inFetchOrder } from './fetch-order.ts';
import { countBatches, sizesByAttempt, sumSizes } from './manifest-answers.ts';
import { PairTables } from './pair-tables.ts';
import { compact, type PlannedBatches } from './planned-batches.ts';

const MAX_EXPORT_BATCHES = 65_536;
/** Attempts in a set. Smaller sets come and go, as with readers that follow, and share excerpts of manifests instead. */
const TABLES_FROM = 512;
/** A fetch is planned about this far ahead, so that a long span costs no more heap than a short one. */
const CHUNKS_PER_PLAN = 16;
const BATCHES_PER_PLAN = 8192;
/** In one store. Making a plan or an answer takes many times the heap that keeping it does. */
const PLANS_AT_ONCE = 4;

/** The batches that a cursor will send next. */
export interface Plan {
  readonly copy: Copy;
  readonly entries: PlannedBatches;
  /** Plans the partitions after these, if the fetch has any. */
  readonly rest?: () => Promise<Plan>;
  /** Set for an export, which needs the whole entries. */
  readonly export?: { readonly entries: readonly Entry[]; readonly partial: boolean };
}

/** A failed read is the copy's trouble, not the caller's: it should try another copy, while this one is checked. */
export function readFailure(copy: Copy, error: unknown): ShoalError {
  if (hasCode(error, 'NOT_FOUND', 'INVALID_ARGUMENT', 'UNAVAILABLE', 'TIMEOUT')) return error as ShoalError;
  scrubSoon(copy);
  return new ShoalError(
    'UNAVAILABLE',
    `cannot read ${copy.shuffle.store.directory.base}: ${messageOf(error)}`,
  );
}

/** Works out what a copy has for a reader, or for another copy. It serves whichever attempts are asked for. */
export class Fetches {
  readonly #storage: Storage;
  readonly #sets = new AttemptSets();
  readonly #tables = new PairTables();
  readonly #planBytes: number;
  readonly #turns = new Map<Store, LimitFunction>();

  constructor(storage: Storage, chunkBytes: number) {
    this.#storage = storage;
    this.#planBytes = chunkBytes * CHUNKS_PER_PLAN;
  }

  async manifests(query: ManifestQuery): Promise<ManifestReplyInit> {
    const copy = this.#storage.get(query.key);
    const attempts = this.#sets.resolve(query.attempts);
    const span = checkSpan(query.partitions);
    const skip = new IntervalSet(query.skip);
    if (!query.sizes && attempts.size >= TABLES_FROM && copy.partitions && holds(copy.partitions, span.from))
      return this.#reading(copy, () =>
        this.#tables.answer(copy, query.attempts!.digest, attempts, span, skip),
      );
    const asked = new Map<Stream, number>();
    for (const [attempt, index] of attempts) {
      const stream = copy.streams.get(attempt);
      if (stream && !skip.has(index)) asked.set(stream, index);
    }
    return this.#reading(copy, () => {
      if (!query.sizes) return countBatches(copy, asked, span, attempts.size);
      return query.byAttempt ? sizesByAttempt(copy, asked, span.from) : sumSizes(copy, asked, span);
    });
  }

  async fetch(request: Fetch): Promise<Plan> {
    const copy = this.#storage.get(request.key);
    const attempts = this.#sets.resolve(request.attempts);
    const span = checkSpan(request.partitions);
    const starts = new Map(
      request.startAttempts.map((attempt, at) => [attempt, request.startNumbers[at] ?? 0]),
    );
    const wanted = ({ stream, partition, number }: Entry): boolean => {
      const index = attempts.get(stream.attempt);
      return index !== undefined && (partition !== span.from || number >= (starts.get(index) ?? 0));
    };
    return this.#plan(copy, span, wanted);
  }

  async export(request: Export): Promise<Plan> {
    const copy = this.#storage.get(request.key);
    if (!copy.sealed) throw new ShoalError('CONFLICT', 'a copy must be sealed before it is exported');
    const held = new Map(request.held.map(({ attempt, positions }) => [attempt, new IntervalSet(positions)]));
    const wanted = ({ stream, position }: Entry): boolean => !held.get(stream.attempt)?.has(position);
    const lists = await this.#reading(copy, () =>
      Promise.all(spansOf(copy).map((span) => listEntries(copy, span, wanted, MAX_EXPORT_BATCHES))),
    );
    const entries = lists.flat();
    return { copy, entries, export: { entries, partial: entries.length >= MAX_EXPORT_BATCHES } };
  }

  async #plan(copy: Copy, span: Interval, wanted: (entry: Entry) => boolean): Promise<Plan> {
    const all = copy.partitions ?? span;
    const share = Math.min(this.#planBytes / copy.sizeBytes, BATCHES_PER_PLAN / copy.batches);
    const width = Math.ceil((all.to - all.from) * share);
    const to = Math.min(span.to, span.from + width);
    const entries = await this.#reading(copy, async () =>
      compact(inFetchOrder(await listEntries(copy, { from: span.from, to }, wanted))),
    );
    const rest = to < span.to ? () => this.#plan(copy, { from: to, to: span.to }, wanted) : undefined;
    return { copy, entries, rest };
  }

  async #reading<T>(copy: Copy, read: () => Promise<T>): Promise<T> {
    const { store } = copy.shuffle;
    copy.shuffle.usedAt = store.clock.wallTime();
    try {
      return await getOrAdd(this.#turns, store, () => pLimit(PLANS_AT_ONCE))(read);
    } catch (error) {
      throw readFailure(copy, error);
    }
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
