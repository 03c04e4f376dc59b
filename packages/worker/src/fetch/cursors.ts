import pLimit, { type LimitFunction } from 'p-limit';
import { getOrAdd, sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import type { WorkerMetrics } from '../metrics.ts';
import type { Call } from '../server/served-connection.ts';
import type { Entry } from '../storage/copy.ts';
import { inChunks, readEntries } from '../storage/entries.ts';
import { batchName } from '../storage/index-cache.ts';
import { readChecked, scrub } from '../storage/scrub.ts';
import type { Store } from '../storage/store.ts';
import type { ChunkBuffers } from './chunk-buffers.ts';
import { type Plan, readFailure } from './fetches.ts';
import type { OpenPlans } from './open-plans.ts';

/** Past this, the oldest is closed. Its reader, if it still has one, resumes on a new cursor. */
const MAX_CURSORS = 4096;
/** Of one store's buffers, so that a client that has stopped reading does not hold them all. */
const CHUNKS_PER_CONNECTION = 4;

interface Cursor {
  /** It answers overlapping calls in their order. */
  readonly chunks: AsyncGenerator<Chunk, void>;
  readonly close: () => void;
}

interface Chunk {
  readonly plan: Plan;
  readonly entries: readonly Entry[];
  readonly last: boolean;
}

async function* chunksOf(plan: Plan, chunkBytes: number): AsyncGenerator<Chunk, void> {
  for (;;) {
    let left = plan.entries.length;
    for (const entries of inChunks(plan.entries, chunkBytes)) {
      left -= entries.length;
      yield { plan, entries, last: left === 0 && !plan.rest };
    }
    if (!plan.rest) break;
    plan = await plan.rest();
  }
  if (plan.entries.length === 0) yield { plan, entries: [], last: true };
}

/** One connection's cursors. Requests take chunks in the order they came, so they may be pipelined. */
export class Cursors {
  readonly #buffers: ChunkBuffers;
  readonly #plans: OpenPlans;
  readonly #metrics: WorkerMetrics;
  readonly #shares = new Map<Store, LimitFunction>();
  /** Undefined while a cursor is being planned. */
  readonly #cursors = new Map<number, Cursor | undefined>();

  constructor(buffers: ChunkBuffers, plans: OpenPlans, metrics: WorkerMetrics) {
    this.#plans = plans;
    this.#buffers = buffers;
    this.#metrics = metrics;
  }

  async open(id: number, makePlan: () => Promise<Plan>, call: Call): Promise<void> {
    if (this.#cursors.size >= MAX_CURSORS) this.close(this.#cursors.keys().next().value!);
    this.close(id);
    this.#cursors.set(id, undefined);
    try {
      const plan = await makePlan();
      const chunks = chunksOf(plan, this.#buffers.chunkBytes);
      const close = this.close.bind(this, id);
      if (this.#cursors.has(id)) this.#cursors.set(id, { chunks, close });
    } catch (error) {
      this.close(id);
      throw error;
    }
    await this.next(id, call);
  }

  async next(id: number, call: Call): Promise<void> {
    const { plan, entries, last } = await this.#take(id);
    const { copy } = plan;
    const { store } = copy.shuffle;
    copy.shuffle.usedAt = store.clock.wallTime();

    const sizeBytes = sum(entries, (entry) => entry.sizeBytes);
    const finish = this.#metrics.chunks();
    try {
      if (plan.export) await this.#export(plan, entries, last, call);
      else {
        const send = async (buffer: Buffer): Promise<void> => {
          await readEntries(copy, entries, buffer);
          await call.reply('next', { last }, [buffer]);
        };
        const share = getOrAdd(this.#shares, store, () => pLimit(CHUNKS_PER_CONNECTION));
        await share(() => this.#buffers.lend(copy.shuffle, sizeBytes, send));
        this.#metrics.fetchedBytes.inc(sizeBytes);
      }
    } catch (error) {
      throw readFailure(copy, error);
    }
    finish();
  }

  close(id: number): void {
    const cursor = this.#cursors.get(id);
    if (cursor) this.#plans.forget(cursor.close);
    this.#cursors.delete(id);
  }

  closeAll(): void {
    for (const id of this.#cursors.keys()) this.close(id);
  }

  async #take(id: number): Promise<Chunk> {
    const cursor = this.#cursors.get(id);
    let chunk: Chunk | undefined;
    try {
      chunk = (await cursor?.chunks.next())?.value ?? undefined;
    } finally {
      // It may have been closed meanwhile.
      if (cursor && this.#cursors.get(id) === cursor) {
        if (!chunk || chunk.last) this.close(id);
        else this.#plans.used(cursor.close, chunk.plan.entries.length);
      }
    }
    if (!chunk) throw new ShoalError('CLOSED', 'the cursor is closed');
    return chunk;
  }

  /** Damage is left out, so that it does not spread and the next round does not ask for it again. */
  async #export(plan: Plan, entries: readonly Entry[], last: boolean, call: Call): Promise<void> {
    const batches = await readChecked(plan.copy, entries);
    const isNews = ({ flushed }: Entry, index: number): boolean =>
      !batches[index] && !(flushed && plan.copy.damage.has(batchName(flushed)));
    if (entries.some(isNews)) await scrub(plan.copy);
    const positions = entries.filter((_, index) => batches[index]).map(({ position }) => position);
    const payload = batches.flatMap((batch) => batch?.bytes ?? []);
    await call.reply('next', { last, positions, partial: plan.export?.partial }, payload);
  }
}
