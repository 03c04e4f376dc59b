import pLimit, { type LimitFunction } from 'p-limit';
import { byteLength, joinNeighbours } from '#common/bytes';
import { getOrAdd } from '#common/collections';
import { hasCode, ShoalError } from '#common/errors';
import type { ChunkInit } from '#common/protocol/messages';
import type { Part } from '#common/runtime/network';
import type { WorkerMetrics } from '../metrics.ts';
import type { Call } from '../server/served-connection.ts';
import type { Loans, Plan, Storage } from '../storage/index.ts';
import { asBundle, asWhole, type ChunkForm, formFor } from './chunk-forms.ts';
import type { ChunkBuffer, ChunkMemory } from './chunk-memory.ts';
import type { FetchPlan } from './fetches.ts';
import type { OpenPlans } from './open-plans.ts';

/** Past this, the oldest is closed. Its reader, if it still has one, resumes on a new cursor. */
const MAX_CURSORS = 4096;
/** A connection may have this many chunks of a store whose memory is plentiful. Otherwise a client that has stopped reading holds only one. */
const CHUNKS_PER_CONNECTION = 4;
/** A tiny batch takes more memory to read, or to check for an export, than its bytes. It counts as this many at least. */
const LEAST_BATCH_BYTES = { fetch: 128, export: 512 };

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
  readonly form: ChunkForm;
  /** Unless the chunk is sent as it is stored, the buffer has room for both. */
  readonly buffer: ChunkBuffer;
}

export interface CursorParts {
  readonly storage: Storage;
  readonly memoryOf: (place: string) => ChunkMemory;
  readonly plans: OpenPlans;
  readonly metrics: WorkerMetrics;
  readonly isDeparting?: () => boolean;
}

/** Each chunk is cut when its turn comes, to the size that there is memory for then. */
async function* chunksOf(plan: FetchPlan, memory: ChunkMemory): AsyncGenerator<Chunk, void> {
  let start = 0;
  const cut = (maxBytes: number): Chunk => {
    const leastBytes = LEAST_BATCH_BYTES[plan.export ? 'export' : 'fetch'];
    const batches = plan.batches.chunkAt(start, maxBytes, maxBytes / leastBytes);
    const form = formFor(batches, plan.bundlesFor !== undefined);
    const sizeBytes = batches.totalBytes() + (form === 'stored' ? 0 : batches.wholeBytes());
    // An export checks its batches in memory of its own, for which this only accounts.
    const buffer = memory.take(plan.export ? 0 : sizeBytes, Math.max(sizeBytes, batches.length * leastBytes));
    start += batches.length;
    return { plan, batches, form, buffer, last: start === plan.batches.length && !plan.rest };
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
      const memory = this.#parts.memoryOf(plan.copy.place);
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

  async #send(chunk: Chunk, call: Call): Promise<void> {
    const { metrics } = this.#parts;
    const { plan, last, buffer } = chunk;
    const finish = metrics.chunks();
    const loans: Loans = [];
    let abandoned = false;
    try {
      const [message, payload] = await (plan.export
        ? this.#readChecked(chunk)
        : this.#read(chunk, call, loans));
      buffer.sending(call.disconnect);
      await call.reply('next', { last, ...message }, payload);
      if (!plan.export) metrics.fetchedBytes.inc(byteLength(payload));
    } catch (error) {
      abandoned = hasCode(error, 'TIMEOUT');
      throw error;
    } finally {
      buffer.release(abandoned);
      for (const giveBack of loans) giveBack();
    }
    finish();
  }

  async #read(
    { plan, batches, form, buffer }: Chunk,
    call: Call,
    loans: Loans,
  ): Promise<[ChunkInit, Part[]]> {
    const { copy, bundlesFor } = plan;
    const stored = buffer.bytes.subarray(0, batches.totalBytes());
    const { storage } = this.#parts;
    if (form === 'stored') return [{}, await storage.read(copy, batches, stored, call.sendsFiles, loans)];
    await storage.read(copy, batches, stored);
    const target = buffer.bytes.subarray(stored.length);
    if (form === 'whole') return [{}, [asWhole(copy, batches, stored, target)]];
    return [{ bundle: true }, [asBundle(copy, batches, stored, target, bundlesFor!)]];
  }

  /** Damage is left out, so that it does not spread. After the scrub, the next round does not ask for it again. */
  async #readChecked({ plan, batches }: Chunk): Promise<[ChunkInit, Part[]]> {
    const checked = await this.#parts.storage.readChecked(plan.copy, batches);
    await checked.scrub;
    const positions = checked.batches.flatMap((batch, row) => (batch ? batches.position(row) : []));
    const payload = joinNeighbours(checked.batches.flatMap((batch) => batch?.bytes ?? []));
    return [{ positions, partial: plan.export!.partial, urgent: this.#parts.isDeparting?.() }, payload];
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
