import { type Address, formatAddress } from '../address.ts';
import { ShoalError } from '../errors.ts';
import type { Endpoint } from '../protocol/messages.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Network } from '../runtime/network.ts';
import { DataConnection } from './data-connection.ts';

/** Keeps a few data connections to each worker port, and replaces those that fail. */
export class ConnectionPool {
  readonly #network: Network;
  readonly #clock: Clock;
  readonly #perPeer: number;
  readonly #connections = new Map<string, DataConnection>();
  #closed = false;

  constructor(network: Network, clock: Clock, perPeer: number) {
    this.#network = network;
    this.#clock = clock;
    this.#perPeer = perPeer;
  }

  /** Requests that must stay in order use the same `lane`. */
  forPush(endpoint: Endpoint, lane = 0): DataConnection {
    return this.#get({ host: endpoint.host, port: endpoint.pushPort }, lane);
  }

  forFetch(endpoint: Endpoint, lane = 0): DataConnection {
    return this.#get({ host: endpoint.host, port: endpoint.fetchPort }, lane);
  }

  close(): void {
    this.#closed = true;
    for (const connection of this.#connections.values()) connection.close();
    this.#connections.clear();
  }

  #get(address: Address, lane: number): DataConnection {
    if (this.#closed) throw new ShoalError('CLOSED', 'the connections to the workers are closed');
    const key = `${formatAddress(address)}/${lane % this.#perPeer}`;
    let connection = this.#connections.get(key);
    if (!connection?.open) {
      for (const [other, { open }] of this.#connections) if (!open) this.#connections.delete(other);
      this.#connections.set(key, (connection = new DataConnection(this.#network, this.#clock, address)));
    }
    return connection;
  }
}
