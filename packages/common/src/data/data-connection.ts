import { type Address, formatAddress } from '../address.ts';
import { fromFailure, messageOf, ShoalError, toShoalError } from '../errors.ts';
import { decode, encode, type Init, type Message } from '../protocol/messages.ts';
import { type Clock, every, type Timer } from '../runtime/clock.ts';
import type { Network, Route, Socket } from '../runtime/network.ts';
import { deferred, type Deferred, ignore, seconds } from '../runtime/waiting.ts';
import type { Authenticator } from './authenticator.ts';
import { type Destination, type FrameHead, FrameReader } from './frame-reader.ts';
import {
  frameParts,
  FrameType,
  helloFrame,
  type Peer,
  type ReplyMessage,
  type RequestMessage,
  type RequestName,
  REQUESTS,
} from './frame.ts';

const TICK_MS = 1000;
/** Silence is counted in ticks, not time, so that a stall of this process is not blamed on the peer. */
const SILENT_TICKS = 6;
/** A worker may drop a connection whose other end stands still for a second. */
const EXCUSING_STALL_MS = 500;

/** The connection failed, as opposed to the worker refusing a request. */
export class ConnectionError extends ShoalError {
  /** The peer stopped answering. Otherwise it closed or refused the connection, and trying again is cheap. */
  readonly silent: boolean;
  /** It was closed after this process had stood still, so it says nothing against the peer. */
  readonly afterStall: boolean;

  constructor(address: Address, reason: string, silent: boolean, afterStall = false) {
    super('UNAVAILABLE', `worker ${formatAddress(address)}: ${reason}`);
    this.silent = silent;
    this.afterStall = afterStall;
  }
}

export interface Reply<Body> {
  readonly message: Body;
  /** The payload has a buffer of its own, unless the request gave one. */
  readonly payload: Buffer;
}

export interface Request<Name extends RequestName> {
  readonly message: Init<RequestMessage<Name>>;
  readonly payload?: readonly Uint8Array[] | undefined;
}

/** Gives a buffer of this size for a reply's payload. */
export type Allocate = (sizeBytes: number) => Buffer;

interface Pending {
  readonly reply: Deferred<{ message: Buffer; payload: Buffer }>;
  readonly timeoutMs: number;
  readonly allocate: Allocate | undefined;
  ticks: number;
}

const NO_PAYLOAD = Buffer.alloc(0);

/** The calling end of a data connection. Requests are pipelined, and each is settled exactly once. */
export class DataConnection {
  readonly #address: Address;
  readonly #socket: Socket;
  readonly #reader: FrameReader;
  readonly #ticker: Timer;
  readonly #pending = new Map<number, Pending>();
  readonly #authenticator: Authenticator | undefined;
  /** These writes wait for the worker's hello, or its proof. Each has a pending request, which bounds the wait. */
  #held: (() => void)[] | undefined = [];
  #peer: Peer | undefined;
  #authenticatedAs = '';
  #lastId = 0;
  #readsSeen = 0;
  #silentTicks = 0;
  #failure: ShoalError | undefined;

  constructor(network: Network, clock: Clock, address: Route, authenticator?: Authenticator) {
    this.#address = address;
    this.#authenticator = authenticator;
    // A running clock falls behind the wall's by the length of each stall.
    const lagMs = (): number => clock.wallTime() - clock.now();
    const firstLagMs = lagMs();
    this.#reader = new FrameReader({
      greeted: (peer) => {
        this.#peer = peer;
        this.#authenticate();
        if (!authenticator?.check) this.#sendHeld();
      },
      begin: (head) => this.#begin(head),
      resume: ignore,
      violated: (error) => {
        this.#fail(error.code === 'UNSUPPORTED' ? error : new ConnectionError(address, error.message, false));
      },
      closed: (error) => {
        const afterStall = lagMs() - firstLagMs > EXCUSING_STALL_MS;
        this.#fail(new ConnectionError(address, messageOf(error), false, afterStall));
      },
    });
    this.#socket = network.connect(address, this.#reader);
    this.#socket.write(helloFrame(''));
    this.#ticker = every(clock, TICK_MS, this.#tick.bind(this));
  }

  get open(): boolean {
    return !this.#failure;
  }

  /** A number that no other recent request or cursor on this connection has. */
  nextId(): number {
    return (this.#lastId = (this.#lastId % 0xffffffff) + 1);
  }

  /**
   * The payload must stay unchanged until this settles. A missed deadline therefore closes the connection,
   * which may still be sending it.
   */
  request<Name extends RequestName>(
    name: Name,
    message: Init<RequestMessage<Name>>,
    timeoutMs: number,
    payload?: readonly Uint8Array[],
  ): Promise<Reply<Message<ReplyMessage<Name>>>> {
    return this.negotiated(name, () => ({ message, payload }), timeoutMs);
  }

  /** Sends a request that `make` words for this worker, once its hello has come. */
  async negotiated<Name extends RequestName>(
    name: Name,
    make: (peer: Peer) => Request<Name>,
    timeoutMs: number,
    allocate?: Allocate,
  ): Promise<Reply<Message<ReplyMessage<Name>>>> {
    if (this.#failure) throw this.#failure;
    this.#authenticate();
    const id = this.nextId();
    const pending: Pending = { reply: deferred(), timeoutMs, allocate, ticks: 0 };
    if (this.#pending.size === 0) this.#socket.hold(true);
    this.#pending.set(id, pending);
    const send = (): void => {
      try {
        const { message, payload } = make(this.#peer!);
        const bytes = encode<RequestMessage<Name>>(REQUESTS[name][0], message);
        this.#socket.write(frameParts(FrameType[name], id, bytes, payload));
      } catch (error) {
        this.#settled(id)?.reject(toShoalError(error));
      }
    };
    if (this.#held && name !== 'authenticate') this.#held.push(send);
    else send();
    const reply = await pending.reply.promise;
    return { message: decode<ReplyMessage<Name>>(REQUESTS[name][1], reply.message), payload: reply.payload };
  }

  close(): void {
    this.#fail(new ConnectionError(this.#address, 'the connection was closed from this side', false));
  }

  /** A connection in use authenticates again, so that it outlasts a change of secret. */
  #authenticate(): void {
    const authenticator = this.#authenticator;
    if (!authenticator || (authenticator.check && !this.#peer)) return;
    const version = authenticator.version();
    if (version === this.#authenticatedAs) return;
    this.#authenticatedAs = version;
    this.request('authenticate', authenticator.make(this.#peer?.nonce ?? ''), Infinity)
      .then(({ message }) => {
        authenticator.check?.(message);
        this.#sendHeld();
      })
      .catch((error: unknown) => {
        // The next lease may bring a pass that it takes.
        this.#fail(new ConnectionError(this.#address, messageOf(error), false));
      });
  }

  #sendHeld(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const send of held) send();
  }

  #settled(id: number): Pending['reply'] | undefined {
    const reply = this.#pending.get(id)?.reply;
    this.#pending.delete(id);
    if (this.#pending.size === 0) this.#socket.hold(false);
    return reply;
  }

  #begin(head: FrameHead): Destination {
    const allocate =
      this.#pending.get(head.id)?.allocate ?? ((sizeBytes) => Buffer.allocUnsafeSlow(sizeBytes));
    const payload = head.payloadBytes > 0 ? allocate(head.payloadBytes) : NO_PAYLOAD;
    const failure = head.type === FrameType.reply ? undefined : fromFailure(decode('Failure', head.message));
    if (failure && head.id === 0) throw failure;
    return {
      parts: [payload],
      arrived: () => {
        const reply = this.#settled(head.id);
        if (failure) reply?.reject(failure);
        else reply?.resolve({ message: head.message, payload });
      },
    };
  }

  #tick(): void {
    const heard = this.#reader.reads !== this.#readsSeen;
    this.#readsSeen = this.#reader.reads;
    this.#silentTicks = heard || this.#pending.size === 0 ? 0 : this.#silentTicks + 1;
    if (this.#silentTicks >= SILENT_TICKS) {
      this.#fail(new ConnectionError(this.#address, `silent for ${seconds(SILENT_TICKS * TICK_MS)}`, true));
    } else if (this.#silentTicks === 1 && !this.#reader.waitingForPeer) {
      // Within a frame whose length was damaged, the answers to pings would pass for signs of life.
      this.request('ping', {}, Infinity).catch(ignore);
    }
    for (const pending of this.#pending.values()) {
      if (pending.ticks++ * TICK_MS < pending.timeoutMs) continue;
      this.#fail(new ConnectionError(this.#address, `no reply within ${seconds(pending.timeoutMs)}`, true));
    }
  }

  #fail(error: ShoalError): void {
    if (this.#failure) return;
    this.#failure = error;
    this.#ticker.cancel();
    this.#reader.stop();
    this.#socket.close();
    for (const { reply } of this.#pending.values()) reply.reject(error);
    this.#pending.clear();
    this.#held = undefined;
  }
}
