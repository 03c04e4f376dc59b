import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import type { ConnectionPool } from '#common/data/connection-pool';
import { ConnectionError, type DataConnection } from '#common/data/data-connection';
import { byteLength } from '#common/data/frame';
import { messageOf } from '#common/errors';
import type { Endpoint, Push, SectionResult } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { WorkerMetrics } from '../metrics.ts';

const FORWARD_TIMEOUT_MS = 60_000;
/** For this long after a peer was found silent, pushes that are already on their way do not wait for it again. */
const SHUN_MS = 3000;

/** Sends pushes on to second copies, in the order they came. */
export class Forwarder {
  readonly #peers: ConnectionPool;
  readonly #clock: Clock;
  readonly #metrics: WorkerMetrics;
  readonly #inFlightPerPeer: number;
  readonly #limits = new WeakMap<DataConnection, LimitFunction>();
  /** By incarnation. */
  readonly #shunnedUntil = new LRUCache<string, number>({ max: 1024 });

  constructor(peers: ConnectionPool, clock: Clock, metrics: WorkerMetrics, inFlightPerPeer: number) {
    this.#peers = peers;
    this.#clock = clock;
    this.#metrics = metrics;
    this.#inFlightPerPeer = inFlightPerPeer;
  }

  /** Gives a result for each section, and never rejects. */
  async forward(peer: Endpoint, push: Push, payload: Uint8Array[]): Promise<SectionResult[]> {
    const failed = (detail: string): SectionResult[] =>
      push.sections.map(() => ({ outcome: 'PEER_FAILED', detail }));
    if (this.#clock.now() < (this.#shunnedUntil.get(peer.incarnation) ?? 0))
      return failed('its peer is silent');
    try {
      const connection = this.#peers.forPush(peer);
      let limit = this.#limits.get(connection);
      if (!limit) this.#limits.set(connection, (limit = pLimit(this.#inFlightPerPeer)));
      const { message } = await limit(() =>
        connection.request('replicate', push, FORWARD_TIMEOUT_MS, payload),
      );
      this.#metrics.forwardedBytes.inc(byteLength(payload));
      return message.results.length === push.sections.length
        ? message.results
        : failed('its peer answered wrongly');
    } catch (error) {
      if (error instanceof ConnectionError && error.silent) {
        this.#shunnedUntil.set(peer.incarnation, this.#clock.now() + SHUN_MS);
      }
      return failed(messageOf(error));
    }
  }
}
