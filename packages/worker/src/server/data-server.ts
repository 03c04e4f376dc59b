import type { Logger } from 'pino';
import { formatAddress } from '#common/address';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { type Clock, every, type Timer } from '#common/runtime/clock';
import type { Listener, Network, Receiver, Route, Socket } from '#common/runtime/network';
import type { Random } from '#common/runtime/random';
import type { Cursors } from '../fetch/cursors.ts';
import { Budget } from '../tenants/budget.ts';
import { Guard, type GuardParts } from './guard.ts';
import { type RouteParts, routes } from './routes.ts';
import { ServedConnection, TICK_MS } from './served-connection.ts';

/** The messages of all requests that are being received or answered. */
const REQUEST_BYTES = 256 * MIB;
/** Connections past the limit that are told why. Any more are dropped. */
const REFUSALS = 64;

interface ServerParts extends RouteParts, Omit<GuardParts, 'connections'> {
  readonly network: Network;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Logger;
  readonly newCursors: () => Cursors;
  readonly closeIdle: boolean;
  readonly maxConnections: number;
}

/** Accepts data connections, and keeps watch over them. */
export class DataServer {
  readonly #parts: ServerParts;
  readonly #listeners: Listener[] = [];
  readonly #connections = new Set<ServedConnection>();
  readonly #guardParts: GuardParts;
  readonly #requestBytes = new Budget(REQUEST_BYTES, REQUEST_BYTES / 2);
  readonly #ticker: Timer;

  constructor(parts: ServerParts) {
    this.#parts = parts;
    this.#guardParts = { ...parts, connections: new Budget(Infinity, parts.maxConnections / 2) };
    this.#ticker = every(parts.clock, TICK_MS, () => {
      const poolIsBlocked = parts.storage.blockedByArrivals;
      for (const connection of this.#connections) connection.tick(parts.closeIdle, poolIsBlocked);
    });
  }

  get connections(): number {
    return this.#connections.size;
  }

  /** Gives the port. `key` names its setting in an error. */
  async listen(address: Route, key: string): Promise<number> {
    const { network, maxConnections } = this.#parts;
    try {
      const listener = await network.listen(address, this.#accept.bind(this), maxConnections + REFUSALS);
      this.#listeners.push(listener);
      return listener.port;
    } catch (error) {
      const reason = hasCode(error, 'EADDRINUSE') ? `the port is in use (see ${key})` : messageOf(error);
      throw new ShoalError(
        'INVALID_CONFIG',
        `the worker cannot listen on ${formatAddress(address)}: ${reason}`,
      );
    }
  }

  close(): void {
    this.#ticker.cancel();
    for (const listener of this.#listeners) listener.close();
    for (const connection of this.#connections) connection.close();
  }

  #accept(open: (receiver: Receiver) => Socket): void {
    const { clock, log, random, maxConnections } = this.#parts;
    const nonce = random.hex(16);
    const guard = new Guard(this.#guardParts, nonce);
    const cursors = this.#parts.newCursors();
    const closed = (): void => {
      this.#connections.delete(connection);
      log.debug({ connections: this.connections }, 'a data connection has closed');
      guard.close();
      cursors.closeAll();
    };
    const connection = new ServedConnection(open, {
      clock,
      log,
      nonce,
      guard,
      closed,
      handlers: routes(this.#parts, guard, cursors),
      requestBytes: this.#requestBytes,
    });
    const { size } = this.#connections.add(connection);
    // Each listener counts only its own sockets.
    if (size > maxConnections + REFUSALS) connection.close();
    else if (size > maxConnections)
      connection.refuse(
        new ShoalError('UNAVAILABLE', `it has ${maxConnections} connections open (rss.limit.connections)`),
      );
  }
}
