import pLimit, { type LimitFunction } from 'p-limit';
import { byteLength } from '#common/bytes';
import type { ConnectionPool } from '#common/data/connection-pool';
import type { DataConnection, Request } from '#common/data/data-connection';
import type { Peer } from '#common/data/frame';
import { messageOf, ShoalError } from '#common/errors';
import { unbundle } from '#common/protocol/bundle';
import { MAX_PAYLOAD_BYTES } from '#common/protocol/limits';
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
  async forward(peer: Endpoint, push: Push, payload: Buffer[]): Promise<SectionResult[]> {
    const failed = (detail: string): SectionResult[] =>
      push.sections.map(() => ({ outcome: 'PEER_FAILED', detail }));
    if (this.#watch.isUnreachable(peer)) return failed('it cannot reach its peer');
    try {
      const connection = this.#peers.forPush(peer);
      let limit = this.#limits.get(connection);
      if (!limit) this.#limits.set(connection, (limit = pLimit(this.#inFlightPerPeer)));
      const request = ({ bundles }: Peer): Request<'replicate'> =>
        bundles ? { message: push, payload } : withoutBundles(push, payload);
      const { message } = await limit(() => connection.negotiated('replicate', request, FORWARD_TIMEOUT_MS));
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

/** Positions count batches in any form, so a second copy that has yet to be upgraded holds the same stream. */
function withoutBundles(push: Push, bundled: readonly Buffer[]): Request<'replicate'> {
  const id = Buffer.from(push.attempt, 'hex');
  const payload = bundled.map((bytes, at) =>
    push.sections[at]!.bundleCrc === undefined ? bytes : unbundle(bytes, id),
  );
  if (byteLength(payload) > MAX_PAYLOAD_BYTES)
    throw new ShoalError(
      'LIMIT_EXCEEDED',
      `the batches of a push may have ${MAX_PAYLOAD_BYTES} bytes when they are whole`,
    );
  const sections = push.sections.map((section, at) => ({
    ...section,
    bundleCrc: undefined,
    sizeBytes: payload[at]!.length,
  }));
  return { message: { ...push, sections }, payload };
}
