import { formatAddress } from '../address.ts';
import { ShoalError } from '../errors.ts';
import type { Endpoint } from '../protocol/messages.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Network } from '../runtime/network.ts';
import { socketName } from '../runtime/unix-socket.ts';
import { DataConnection } from './data-connection.ts';
import type { Authenticator } from './authenticator.ts';

/** Keeps a few data connections to each worker port, and replaces those that fail. */
export class ConnectionPool {
  readonly #network: Network;
  readonly #clock: Clock;
  readonly #perPeer: number;
  readonly #authenticatorFor: ((to: Endpoint) => Authenticator) | undefined;
  readonly #connections = new Map<string, DataConnection>();
  #closed = false;

  constructor(
    network: Network,
    clock: Clock,
    perPeer: number,
    authenticatorFor?: (to: Endpoint) => Authenticator,
  ) {
    this.#authenticatorFor = authenticatorFor;
    this.#network = network;
    this.#clock = clock;
    this.#perPeer = perPeer;
  }

  /** Requests that must stay in order use the same `lane`. A `local` worker is tried by its Unix socket first. */
  forPush(endpoint: Endpoint, lane = 0, local = false): DataConnection {
    return this.#get(endpoint, endpoint.pushPort, lane, local);
  }

  forFetch(endpoint: Endpoint, lane = 0, local = false): DataConnection {
    return this.#get(endpoint, endpoint.fetchPort, lane, local);
  }

  close(): void {
    this.#closed = true;
    for (const connection of this.#connections.values()) connection.close();
    this.#connections.clear();
  }

  #get(endpoint: Endpoint, port: number, lane: number, local: boolean): DataConnection {
    if (this.#closed) throw new ShoalError('CLOSED', 'the connections to the workers are closed');
    const address = { host: endpoint.host, port, ...(local && { socket: socketName(endpoint.incarnation) }) };
    const key = `${formatAddress(address)}/${lane % this.#perPeer}/${address.socket ?? ''}`;
    let connection = this.#connections.get(key);
    if (!connection?.open) {
      for (const [other, { open }] of this.#connections) if (!open) this.#connections.delete(other);
      connection = new DataConnection(
        this.#network,
        this.#clock,
        address,
        this.#authenticatorFor?.(endpoint),
      );
      this.#connections.set(key, connection);
    }
    return connection;
  }
}
