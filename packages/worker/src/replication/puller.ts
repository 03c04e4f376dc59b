import { streamChunks } from '#common/data/chunk-stream';
import type { ConnectionPool } from '#common/data/connection-pool';
import type { Peer } from '#common/data/frame';
import { ShoalError } from '#common/errors';
import { ATTEMPT_OFFSET, type Batch, BATCH_HEADER_BYTES, readBatches } from '#common/protocol/batch';
import { listHoldings } from '#common/protocol/holdings';
import type { Endpoint, ExportInit, Pull } from '#common/protocol/messages';
import { Form, shortestForm, TINY_BYTES, writeShort } from '#common/protocol/short-batch';
import { VarintWriter } from '#common/protocol/varints';
import type { Clock } from '#common/runtime/clock';
import { checkAborted, sleep } from '#common/runtime/waiting';
import type { WorkerMetrics } from '../metrics.ts';
import { BatchList, type Copy, type Incoming, newRow, type Storage } from '../storage/index.ts';
import type { Accounts } from '../tenants/accounts.ts';
import type { PeerWatch } from './peer-watch.ts';

const CHUNK_TIMEOUT_MS = 120_000;
const ROOM_WAIT_MS = 30_000;
const ROOM_RETRY_MS = 100;

interface PullerParts {
  readonly storage: Storage;
  readonly accounts: Accounts;
  readonly peers: ConnectionPool;
  readonly watch: PeerWatch;
  readonly clock: Clock;
  readonly metrics: WorkerMetrics;
  readonly bytesPerSecond: () => number;
}

/** Fills sealed copies from other copies of their locations. Its pulls share one rate limit, unless urgent. */
export class Puller {
  readonly #parts: PullerParts;
  #allowedAt = 0;

  constructor(parts: PullerParts) {
    this.#parts = parts;
  }

  pull(
    copy: Copy,
    { sources, urgent }: Pick<Pull, 'sources' | 'urgent'>,
    signal: AbortSignal,
  ): Promise<void> {
    return this.#parts.storage.topUp(copy, async () => {
      for (const source of sources) {
        try {
          while (await this.#pullOnce(copy, source, urgent, signal));
        } catch (error) {
          this.#parts.watch.failed(source, 'forFetch', error);
          throw error;
        }
      }
    });
  }

  /** Gives true if the source has more. */
  async #pullOnce(copy: Copy, source: Endpoint, urgent: boolean, signal: AbortSignal): Promise<boolean> {
    const { peers, clock, metrics, bytesPerSecond } = this.#parts;
    const key = { ...copy.key, store: source.store };
    const request = ({ bundles }: Peer): ExportInit =>
      bundles
        ? { key, holdings: copy.holdings() }
        : { key, held: listHoldings(copy.holdings()).map(({ holding }) => holding!) };
    const options = { ahead: 2, timeoutMs: CHUNK_TIMEOUT_MS, signal };
    const chunks = streamChunks(peers.forFetch(source), 'export', request, options);
    let partial = false;
    for await (const { message, payload } of chunks) {
      const { batches, whole } = readBatches(payload);
      if (!whole || batches.length !== message.positions.length)
        throw new ShoalError('UNAVAILABLE', `a chunk from ${source.host} was damaged on the way`);
      for (const [index, batch] of batches.entries())
        await this.#keep(copy, batch, message.positions[index]!, signal);
      metrics.pulledBytes.inc(payload.length);
      partial = message.partial;
      if (urgent || message.urgent) continue;
      this.#allowedAt = Math.max(this.#allowedAt, clock.now()) + (payload.length / bytesPerSecond()) * 1000;
      if (payload.length > 0) await sleep(clock, this.#allowedAt - clock.now(), signal);
    }
    return partial;
  }

  async #keep(copy: Copy, batch: Batch, position: number, signal: AbortSignal): Promise<void> {
    const { storage, accounts, clock } = this.#parts;
    const { bytes, incoming } = toStore(batch);
    const sizeBytes = bytes.length;
    const request = { sizeBytes, replica: false, tenant: accounts.of(copy.key.shuffle)?.tenant };
    const deadline = clock.now() + ROOM_WAIT_MS;
    for (; clock.now() < deadline; await sleep(clock, ROOM_RETRY_MS, signal)) {
      const refusal = storage.refusal(copy, sizeBytes);
      if (refusal) throw new ShoalError('NO_CAPACITY', refusal);
      const reservation = await storage.reserve(copy, request, ROOM_RETRY_MS);
      if (!reservation) continue;
      try {
        checkAborted(signal);
        reservation.bytes.set(bytes);
        const attempt = copy.attempts.find(incoming.id);
        if (copy.streams.holds(attempt, position)) return;
        storage.checkRoom(copy, attempt);
        return storage.append(copy, incoming, position, reservation);
      } finally {
        reservation.release();
      }
    }
    throw new ShoalError(
      'TIMEOUT',
      `the pool of ${copy.place} has no room for a batch of ${sizeBytes} bytes`,
    );
  }
}

/** A tiny batch is stored short, as it would have been from a bundle. */
function toStore({ bytes: whole, map, partition, number, fragment }: Batch): {
  bytes: Buffer;
  incoming: Incoming;
} {
  const form = whole.length < TINY_BYTES ? shortestForm(whole, 0, whole.length) : Form.whole;
  let bytes = whole;
  if (form !== Form.whole) {
    const short = new VarintWriter(Buffer.allocUnsafe(whole.length));
    writeShort(short, whole, 0, whole.length, form);
    bytes = short.written();
  }
  const batches = new BatchList(1);
  batches.add(undefined, {
    ...newRow(),
    partition,
    number,
    form,
    sizeBytes: bytes.length,
    fragment: fragment !== 0,
  });
  return { bytes, incoming: { id: whole.subarray(ATTEMPT_OFFSET, BATCH_HEADER_BYTES), map, batches } };
}
