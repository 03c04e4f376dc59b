import pLimit, { type LimitFunction } from 'p-limit';
import { getOrAdd } from '#common/collections';
import { hasCode, ShoalError } from '#common/errors';
import type { WorkerMetrics } from '../metrics.ts';
import type { Call } from '../server/served-connection.ts';
import type { Plan, Storage } from '../storage/index.ts';
import type { ChunkBuffer, ChunkMemory } from './chunk-memory.ts';
import type { FetchPlan } from './fetches.ts';
import type { OpenPlans } from './open-plans.ts';

/** Past this, the oldest is closed. Its reader, if it still has one, resumes on a new cursor. */
const MAX_CURSORS = 4096;
/** A connection may have this many chunks of a store whose memory is plentiful. Otherwise a client that has stopped reading holds only one. */
const CHUNKS_PER_CONNECTION = 4;
/** Reading a tiny batch takes more heap than its bytes, so it counts as this many at least. */
const LEAST_BATCH_BYTES = 512;

interface Cursor {
  readonly memory: ChunkMemory;
  /** The generator answers overlapping calls in their order. */
  readonly chunks: AsyncGenerator<Chunk, void>;
  readonly close: () => void;
}

interface Chunk {
  readonly plan: FetchPlan;
  readonly batches: Plan;
  readonly last: boolean;
  readonly buffer: ChunkBuffer;
}

export interface CursorParts {
  readonly storage: Storage;
  readonly memoryOf: (store: string) => ChunkMemory;
  readonly plans: OpenPlans;
  readonly metrics: WorkerMetrics;
}

/** Each chunk is cut when its turn comes, to the size that there is memory for then. */
async function* chunksOf(plan: FetchPlan, memory: ChunkMemory): AsyncGenerator<Chunk, void> {
  let start = 0;
  const cut = (maxBytes: number): Chunk => {
    const batches = plan.batches.chunkAt(start, maxBytes, maxBytes / LEAST_BATCH_BYTES);
    const sizeBytes = batches.totalBytes();
    const buffer = memory.take(sizeBytes, Math.max(sizeBytes, batches.length * LEAST_BATCH_BYTES));
    start += batches.length;
    return { plan, batches, buffer, last: start === plan.batches.length && !plan.rest };
  };
  do {
    while (start === plan.batches.length && plan.rest) [plan, start] = [await plan.rest(), 0];
    yield await memory.inTurn(cut);
  } while (start < plan.batches.length || plan.rest);
}

function closedCursor(): ShoalError {
  return new ShoalError('CLOSED', 'the cursor is closed');
}

/** One connection's cursors. Requests take chunks in the order they came, so they may be pipelined. */
export class Cursors {
  readonly #parts: CursorParts;
  readonly #shares = new Map<ChunkMemory, LimitFunction>();
  /** A cursor is undefined while it is being planned. */
  readonly #cursors = new Map<number, Cursor | undefined>();

  constructor(parts: CursorParts) {
    this.#parts = parts;
  }

  async open(id: number, makePlan: () => Promise<FetchPlan>, call: Call): Promise<void> {
    if (this.#cursors.size >= MAX_CURSORS) this.close(this.#cursors.keys().next().value!);
    this.close(id);
    this.#cursors.set(id, undefined);
    try {
      const plan = await makePlan();
      const memory = this.#parts.memoryOf(plan.copy.key.store);
      const close = this.close.bind(this, id);
      if (this.#cursors.has(id)) this.#cursors.set(id, { memory, chunks: chunksOf(plan, memory), close });
    } catch (error) {
      this.close(id);
      throw error;
    }
    await this.next(id, call);
  }

  async next(id: number, call: Call): Promise<void> {
    const cursor = this.#cursors.get(id);
    if (!cursor) throw closedCursor();
    const { memory } = cursor;
    const share = getOrAdd(this.#shares, memory, () => pLimit(1));
    const adjustShare = (): void => {
      const atOnce = memory.plentiful ? CHUNKS_PER_CONNECTION : 1;
      if (share.concurrency !== atOnce) share.concurrency = atOnce;
    };
    adjustShare();
    await share(async () => this.#send(await this.#take(id, cursor), call).finally(adjustShare));
  }

  close(id: number): void {
    const cursor = this.#cursors.get(id);
    if (cursor) this.#parts.plans.forget(cursor.close);
    this.#cursors.delete(id);
  }

  closeAll(): void {
    for (const id of this.#cursors.keys()) this.close(id);
  }

  async #send({ plan, batches, last, buffer }: Chunk, call: Call): Promise<void> {
    const { storage, metrics } = this.#parts;
    const finish = metrics.chunks();
    let abandoned = false;
    try {
      let payload = [buffer.bytes];
      let positions: number[] | undefined;
      if (plan.export) {
        // Damage is left out, so that it does not spread. After the scrub, the next round does not ask for it again.
        const checked = await storage.readChecked(plan.copy, batches, buffer.bytes);
        await checked.scrub;
        positions = checked.batches.flatMap((batch, row) => (batch ? batches.position(row) : []));
        payload = checked.batches.flatMap((batch) => batch?.bytes ?? []);
      } else await storage.read(plan.copy, batches, buffer.bytes);
      buffer.sending(call.disconnect);
      await call.reply('next', { last, positions, partial: plan.export?.partial }, payload);
      if (!plan.export) metrics.fetchedBytes.inc(buffer.bytes.length);
    } catch (error) {
      abandoned = hasCode(error, 'TIMEOUT');
      throw error;
    } finally {
      buffer.release(abandoned);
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
        else this.#parts.plans.used(cursor.close, chunk.plan.batches.length);
      }
    }
    if (!chunk) throw closedCursor();
    return chunk;
  }
}
