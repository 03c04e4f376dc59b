import { setMaxListeners } from 'node:events';
import type { ConnectionPool } from '#common/data/connection-pool';
import { ConnectionError } from '#common/data/data-connection';
import { ShoalError } from '#common/errors';
import type { Endpoint } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { ignore, sleep } from '#common/runtime/waiting';

const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 4000;
/** Nobody says when a peer has gone for good. One that is still there is found unreachable again by its next use. */
const WATCH_MS = 600_000;

type Port = 'forPush' | 'forFetch';

/** The other workers that this thread cannot reach, which the master cannot see for itself. Each is tried until it answers. */
export class PeerWatch {
  readonly #peers: ConnectionPool;
  readonly #clock: Clock;
  readonly #changed: () => void;
  readonly #stop = new AbortController();
  /** The set holds incarnations. */
  readonly #watched = new Set<string>();
  readonly #unreachable = new Map<string, Endpoint>();

  constructor(peers: ConnectionPool, clock: Clock, changed: () => void) {
    this.#peers = peers;
    this.#clock = clock;
    this.#changed = changed;
    setMaxListeners(0, this.#stop.signal);
  }

  get unreachable(): Endpoint[] {
    return [...this.#unreachable.values()];
  }

  isUnreachable({ incarnation }: Endpoint): boolean {
    return this.#unreachable.has(incarnation);
  }

  /** A request to this port has failed. A connection that was only reset gets a second chance. */
  failed(peer: Endpoint, port: Port, error: unknown): void {
    if (!(error instanceof ConnectionError) || this.#stop.signal.aborted) return;
    if (error.silent) this.#mark(peer);
    if (this.#watched.has(peer.incarnation)) return;
    this.#watched.add(peer.incarnation);
    this.#watch(peer, port).catch(ignore);
  }

  stop(): void {
    this.#stop.abort(new ShoalError('CLOSED', 'the worker is stopping'));
  }

  async #watch(peer: Endpoint, port: Port): Promise<void> {
    const deadline = this.#clock.now() + WATCH_MS;
    for (
      let pauseMs = FIRST_PAUSE_MS;
      this.#clock.now() < deadline;
      pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)
    ) {
      const [ping] = await Promise.allSettled([this.#peers[port](peer).request('ping', {}, WATCH_MS)]);
      if (ping.status === 'fulfilled') break;
      this.#mark(peer);
      await sleep(this.#clock, pauseMs, this.#stop.signal);
    }
    this.#watched.delete(peer.incarnation);
    if (this.#unreachable.delete(peer.incarnation)) this.#changed();
  }

  #mark(peer: Endpoint): void {
    if (this.isUnreachable(peer)) return;
    this.#unreachable.set(peer.incarnation, peer);
    this.#changed();
  }
}
