import type { Logger } from 'pino';
import { type Address, formatAddress } from '#common/address';
import { FrameType, type RequestMessage, type RequestName, REQUESTS } from '#common/data/frame';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { decode, type Message } from '#common/protocol/messages';
import { type Clock, every, type Timer } from '#common/runtime/clock';
import type { Listener, Network, Receiver, Socket } from '#common/runtime/network';
import type { Random } from '#common/runtime/random';
import type { Cursors } from '../fetch/cursors.ts';
import type { Fetches } from '../fetch/fetches.ts';
import type { Pushes } from '../push/pushes.ts';
import { type Call, type Handler, ServedConnection, TICK_MS } from './served-connection.ts';

interface ServerParts {
  readonly network: Network;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Logger;
  readonly pushes: Pushes;
  readonly fetches: Fetches;
  readonly newCursors: () => Cursors;
  readonly closeIdle: boolean;
}

/** Accepts data connections, and routes their frames. Every port takes every kind. */
export class DataServer {
  readonly #parts: ServerParts;
  readonly #listeners: Listener[] = [];
  readonly #connections = new Set<ServedConnection>();
  readonly #ticker: Timer;

  constructor(parts: ServerParts) {
    this.#parts = parts;
    this.#ticker = every(parts.clock, TICK_MS, () => {
      for (const connection of this.#connections) connection.tick(parts.closeIdle);
    });
  }

  get connections(): number {
    return this.#connections.size;
  }

  /** Gives the port. `key` names its setting in an error. */
  async listen(address: Address, key: string): Promise<number> {
    try {
      const listener = await this.#parts.network.listen(address, this.#accept.bind(this));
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
    const { clock, log, random, pushes, fetches } = this.#parts;
    const cursors = this.#parts.newCursors();
    const handlers = new Map<number, Handler>([
      [FrameType.push, (call) => pushes.begin(call, false)],
      [FrameType.replicate, (call) => pushes.begin(call, true)],
      simple('ping', (_, call) => call.reply('ping', {})),
      simple('discard', (request, call) => {
        pushes.discard(request);
        return call.reply('discard', {});
      }),
      simple('manifests', async (request, call) => call.reply('manifests', await fetches.manifests(request))),
      simple('fetch', (request, call) => cursors.open(request.cursor, () => fetches.fetch(request), call)),
      simple('export', (request, call) => cursors.open(request.cursor, () => fetches.export(request), call)),
      simple('next', ({ cursor }, call) => cursors.next(cursor, call)),
      simple('closeCursor', ({ cursor }, call) => {
        cursors.close(cursor);
        return call.reply('closeCursor', {});
      }),
    ]);
    const closed = (): void => void this.#connections.delete(connection);
    const connection = new ServedConnection(open, { clock, log, handlers, closed, nonce: random.hex(16) });
    this.#connections.add(connection);
  }
}

/** A handler for a request with no payload. */
function simple<Name extends RequestName>(
  name: Name,
  answer: (request: Message<RequestMessage<Name>>, call: Call) => Promise<void>,
): [number, Handler] {
  const handler: Handler = (call) => {
    if (call.head.payloadBytes > 0)
      throw new ShoalError('INVALID_ARGUMENT', `a ${name} frame takes no payload`);
    const request = decode<RequestMessage<Name>>(REQUESTS[name][0], call.head.message);
    return { parts: [], arrived: () => void answer(request, call).catch(call.fail.bind(call)) };
  };
  return [FrameType[name], handler];
}
