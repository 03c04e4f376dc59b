import pLimit, { type LimitFunction } from 'p-limit';
import { byteLength } from '#common/bytes';
import type { ConnectionPool } from '#common/data/connection-pool';
import type { DataConnection } from '#common/data/data-connection';
import { messageOf } from '#common/errors';
import type { Endpoint, Push, SectionResult } from '#common/protocol/messages';
import type { WorkerMetrics } from '../metrics.ts';
import type { PeerWatch } from './peer-watch.ts';

const FORWARD_TIMEOUT_MS = 60_000;

/** Sends pushes on to second copies, in the order they came. */
export class Forwarder {
  readonly #peers: ConnectionPool;
  readonly #watch: PeerWatch;
  readonly #metrics: WorkerMetrics;
  readonly #inFlightPerPeer: number;
  readonly #limits = new WeakMap<DataConnection, LimitFunction>();

  constructor(peers: ConnectionPool, watch: PeerWatch, metrics: WorkerMetrics, inFlightPerPeer: number) {
    this.#peers = peers;
    this.#watch = watch;
    this.#metrics = metrics;
    this.#inFlightPerPeer = inFlightPerPeer;
  }

  /** Gives a result for each section, and never rejects. */
  async forward(peer: Endpoint, push: Push, payload: Uint8Array[]): Promise<SectionResult[]> {
    const failed = (detail: string): SectionResult[] =>
      push.sections.map(() => ({ outcome: 'PEER_FAILED', detail }));
    if (this.#watch.isUnreachable(peer)) return failed('it cannot reach its peer');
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
      this.#watch.failed(peer, 'forPush', error);
      return failed(messageOf(error));
    }
  }
}
