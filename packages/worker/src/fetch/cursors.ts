import pLimit, { type LimitFunction } from 'p-limit';
import { getOrAdd, sum } from '#common/collections';
import { hasCode, ShoalError } from '#common/errors';
import type { WorkerMetrics } from '../metrics.ts';
import type { Call } from '../server/served-connection.ts';
import type { Copy, Entry } from '../storage/copy.ts';
import { chunkAt, type Placed, readEntries } from '../storage/entries.ts';
import { batchName } from '../storage/index-cache.ts';
import { readChecked, scrub } from '../storage/scrub.ts';
import type { Store } from '../storage/store.ts';
import type { ChunkLease, ChunkMemory } from './chunk-memory.ts';
import { type Plan, readFailure } from './fetches.ts';
import type { OpenPlans } from './open-plans.ts';

/** Past this, the oldest is closed. Its reader, if it still has one, resumes on a new cursor. */
const MAX_CURSORS = 4096;
/** Of one store, while its memory is plentiful. Otherwise a client that has stopped reading holds only one. */
const CHUNKS_PER_CONNECTION = 4;
/** Reading a tiny batch takes more heap than its bytes, so it counts as this many at least. */
const LEAST_BATCH_BYTES = 512;

interface Cursor {
  readonly store: Store;
  /** It answers overlapping calls in their order. */
  readonly chunks: AsyncGenerator<Chunk, void>;
  readonly close: () => void;
}

interface Chunk {
  readonly plan: Plan;
  /** Where its batches begin in the plan. */
  readonly start: number;
  readonly entries: readonly Placed[];
  readonly last: boolean;
  readonly lease: ChunkLease;
}

/** Each chunk is cut when its turn comes, to the size that there is memory for then. */
async function* chunksOf(plan: Plan, memory: ChunkMemory): AsyncGenerator<Chunk, void> {
  let start = 0;
  const cut = (maxBytes: number): Chunk => {
    const entries = chunkAt(plan.entries, start, maxBytes, maxBytes / LEAST_BATCH_BYTES);
    const sizeBytes = sum(entries, (entry) => entry.sizeBytes);
    const lease = memory.lease(sizeBytes, Math.max(sizeBytes, entries.length * LEAST_BATCH_BYTES));
    start += entries.length;
    const last = start === plan.entries.length && !plan.rest;
    return { plan, start: start - entries.length, entries, lease, last };
  };
  do {
    while (start === plan.entries.length && plan.rest) [plan, start] = [await plan.rest(), 0];
    yield await memory.inTurn(cut);
  } while (start < plan.entries.length || plan.rest);
}

function closedCursor(): ShoalError {
  return new ShoalError('CLOSED', 'the cursor is closed');
}

/** One connection's cursors. Requests take chunks in the order they came, so they may be pipelined. */
export class Cursors {
  readonly #memoryOf: (store: Store) => ChunkMemory;
  readonly #plans: OpenPlans;
  readonly #metrics: WorkerMetrics;
  readonly #shares = new Map<Store, LimitFunction>();
  /** Undefined while a cursor is being planned. */
  readonly #cursors = new Map<number, Cursor | undefined>();

  constructor(memoryOf: (store: Store) => ChunkMemory, plans: OpenPlans, metrics: WorkerMetrics) {
    this.#plans = plans;
    this.#memoryOf = memoryOf;
    this.#metrics = metrics;
  }

  async open(id: number, makePlan: () => Promise<Plan>, call: Call): Promise<void> {
    if (this.#cursors.size >= MAX_CURSORS) this.close(this.#cursors.keys().next().value!);
    this.close(id);
    this.#cursors.set(id, undefined);
    try {
      const plan = await makePlan();
      const { store } = plan.copy.shuffle;
      const chunks = chunksOf(plan, this.#memoryOf(store));
      const close = this.close.bind(this, id);
      if (this.#cursors.has(id)) this.#cursors.set(id, { store, chunks, close });
    } catch (error) {
      this.close(id);
      throw error;
    }
    await this.next(id, call);
  }

  async next(id: number, call: Call): Promise<void> {
    const cursor = this.#cursors.get(id);
    if (!cursor) throw closedCursor();
    const memory = this.#memoryOf(cursor.store);
    const share = getOrAdd(this.#shares, cursor.store, () => pLimit(1));
    const adjustShare = (): void => {
      const atOnce = memory.plentiful ? CHUNKS_PER_CONNECTION : 1;
      if (share.concurrency !== atOnce) share.concurrency = atOnce;
    };
    adjustShare();
    await share(async () => this.#send(await this.#take(id, cursor), call).finally(adjustShare));
  }

  close(id: number): void {
    const cursor = this.#cursors.get(id);
    if (cursor) this.#plans.forget(cursor.close);
    this.#cursors.delete(id);
  }

  closeAll(): void {
    for (const id of this.#cursors.keys()) this.close(id);
  }

  async #send({ plan, start, entries, last, lease }: Chunk, call: Call): Promise<void> {
    const { copy } = plan;
    copy.shuffle.usedAt = copy.shuffle.store.clock.wallTime();
    const finish = this.#metrics.chunks();
    let abandoned = false;
    try {
      const whole = plan.export?.entries.slice(start, start + entries.length);
      const exported = whole && (await readForExport(copy, whole, lease.bytes));
      if (!exported) await readEntries(copy, entries, lease.bytes);
      lease.sending(call.disconnect);
      const message = { last, positions: exported?.positions, partial: plan.export?.partial };
      await call.reply('next', message, exported?.payload ?? [lease.bytes]);
      if (!exported) this.#metrics.fetchedBytes.inc(lease.bytes.length);
    } catch (error) {
      abandoned = hasCode(error, 'TIMEOUT');
      throw readFailure(copy, error);
    } finally {
      lease.release(abandoned);
    }
    finish();
  }

  async #take(id: number, cursor: Cursor): Promise<Chunk> {
    let chunk: Chunk | undefined;
    try {
      if (this.#cursors.get(id) === cursor) chunk = (await cursor.chunks.next()).value ?? undefined;
    } finally {
      // It may have been closed meanwhile.
      if (this.#cursors.get(id) === cursor) {
        if (!chunk || chunk.last) this.close(id);
        else this.#plans.used(cursor.close, chunk.plan.entries.length);
      }
    }
    if (!chunk) throw closedCursor();
    return chunk;
  }
}

/** Damage is left out, so that it does not spread and the next round does not ask for it again. */
async function readForExport(
  copy: Copy,
  entries: readonly Entry[],
  bytes: Buffer,
): Promise<{ positions: number[]; payload: Buffer[] }> {
  const batches = await readChecked(copy, entries, bytes);
  const isNews = ({ flushed }: Entry, index: number): boolean =>
    !batches[index] && !(flushed && copy.damage.has(batchName(flushed)));
  if (entries.some(isNews)) await scrub(copy);
  return {
    positions: entries.filter((_, index) => batches[index]).map(({ position }) => position),
    payload: batches.flatMap((batch) => batch?.bytes ?? []),
  };
}
