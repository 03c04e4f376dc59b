import type { ConnectionPool } from '#common/data/connection-pool';
import { streamChunks } from '#common/data/chunk-stream';
import { ShoalError } from '#common/errors';
import { type Batch, readBatches } from '#common/protocol/batch';
import type { Endpoint, Holding } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { checkAborted, sleep } from '#common/runtime/waiting';
import type { WorkerMetrics } from '../metrics.ts';
import type { Copy } from '../storage/copy.ts';
import type { PeerWatch } from './peer-watch.ts';

const CHUNK_TIMEOUT_MS = 120_000;
const ROOM_WAIT_MS = 30_000;
const ROOM_RETRY_MS = 100;

export function holdingsOf(copy: Copy): Holding[] {
  return [...copy.streams.values()].map(({ attempt, held }) => ({ attempt, positions: [...held.intervals] }));
}

interface PullerParts {
  readonly peers: ConnectionPool;
  readonly watch: PeerWatch;
  readonly clock: Clock;
  readonly metrics: WorkerMetrics;
  readonly bytesPerSecond: () => number;
}

/** Fills sealed copies from other copies of their locations. All its pulls share one rate limit. */
export class Puller {
  readonly #parts: PullerParts;
  #allowedAt = 0;

  constructor(parts: PullerParts) {
    this.#parts = parts;
  }

  async pull(copy: Copy, sources: readonly Endpoint[], signal: AbortSignal): Promise<void> {
    const wasNeeded = copy.needsTopUp;
    copy.needsTopUp = false;
    for (const source of sources) {
      try {
        while (await this.#pullOnce(copy, source, signal));
      } catch (error) {
        if (wasNeeded) copy.needsTopUp = true;
        this.#parts.watch.failed(source, 'forFetch', error);
        throw error;
      }
    }
  }

  /** Gives true if the source has more. */
  async #pullOnce(copy: Copy, source: Endpoint, signal: AbortSignal): Promise<boolean> {
    const { peers, clock, metrics, bytesPerSecond } = this.#parts;
    const request = { key: { ...copy.key, store: source.store }, held: holdingsOf(copy) };
    const options = { ahead: 2, timeoutMs: CHUNK_TIMEOUT_MS, signal };
    let partial = false;
    for await (const { message, payload } of streamChunks(
      peers.forFetch(source),
      { name: 'export', request },
      options,
    )) {
      const { batches, whole } = readBatches(payload);
      if (!whole || batches.length !== message.positions.length) {
        throw new ShoalError('UNAVAILABLE', `a chunk from ${source.host} was damaged on the way`);
      }
      for (const [index, batch] of batches.entries())
        await this.#keep(copy, batch, message.positions[index]!, signal);
      metrics.pulledBytes.inc(payload.length);
      partial = message.partial;
      this.#allowedAt = Math.max(this.#allowedAt, clock.now()) + (payload.length / bytesPerSecond()) * 1000;
      if (payload.length > 0) await sleep(clock, this.#allowedAt - clock.now(), signal);
    }
    return partial;
  }

  async #keep(copy: Copy, batch: Batch, position: number, signal: AbortSignal): Promise<void> {
    const { clock } = this.#parts;
    const { store } = copy.shuffle;
    const { health, directory } = store;
    const sizeBytes = batch.bytes.length;
    for (
      const deadline = clock.now() + ROOM_WAIT_MS;
      clock.now() < deadline;
      await sleep(clock, ROOM_RETRY_MS, signal)
    ) {
      if (!health.admits(sizeBytes)) {
        throw new ShoalError('NO_CAPACITY', `${directory.base} is ${health.state}: ${health.problem}`);
      }
      const lease = await store.claim(copy.shuffle, { sizeBytes, replica: false }, ROOM_RETRY_MS);
      if (!lease) continue;
      try {
        checkAborted(signal);
        if (copy.dropped) throw new ShoalError('NOT_FOUND', 'the copy was dropped while it was being filled');
        lease.bytes.set(batch.bytes);
        if (copy.streams.get(batch.attempt)?.held.has(position)) return;
        copy.shuffle.append(copy, [{ ...batch, bytes: lease.bytes }], position, lease);
        store.flushQueue.pump();
        return;
      } finally {
        lease.release();
      }
    }
    throw new ShoalError(
      'TIMEOUT',
      `the pool of ${directory.base} has no room for a batch of ${sizeBytes} bytes`,
    );
  }
}
