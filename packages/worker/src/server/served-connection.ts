import type { Logger } from 'pino';
import {
  frameParts,
  FrameType,
  helloFrame,
  type ReplyMessage,
  type RequestName,
  REQUESTS,
} from '#common/data/frame';
import { type Destination, type FrameHead, FrameReader } from '#common/data/frame-reader';
import { messageOf, ShoalError, toFailure } from '#common/errors';
import { encode, type Init } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { Part, Receiver, Socket } from '#common/runtime/network';
import { deferred, Wakeup } from '#common/runtime/waiting';
import type { Budget } from '../tenants/budget.ts';
import type { Guard } from './guard.ts';

export const TICK_MS = 1000;
/** Requests whose replies are not yet sent. At this many, the connection is not read. */
const MAX_OUTSTANDING = 4096;
/** A half-sent push pins part of the pool, and an unread chunk a buffer, so neither may last. */
const STALLED_FRAME_TICKS = 10;
/** The same, while such pushes keep others out of a pool. */
const BLOCKING_FRAME_TICKS = 1;
/** Nor may a frame that trickles in. The largest then needs about 400 KB a second. */
const WHOLE_FRAME_TICKS = 60;
/** A peer gets this long to say who it is, or to read why it is refused. */
const STRANGER_TICKS = 10;
const STALLED_REPLY_TICKS = 30;
/** Closing with bytes unread resets the connection, and a peer that is writing would see only that. */
const LINGER_MS = 100;
const IDLE_TICKS = 240;

/** One request. It must be answered in exactly one of these ways. */
export interface Call {
  readonly head: FrameHead;
  /** The reply's payload may have parts of files. */
  readonly sendsFiles: boolean;
  /** Resolves when the payload is no longer needed. */
  reply<Name extends RequestName>(
    name: Name,
    message: Init<ReplyMessage<Name>>,
    payload?: Part[],
  ): Promise<void>;
  fail(error: unknown): void;
  /** Fails it once its payload has been passed over. */
  readonly skip: (error: unknown) => Destination;
  /** Closes its connection, which ends every request on it. */
  readonly disconnect: () => void;
}

/** Starts on a request once its message has come. If it throws, the request fails. */
export type Handler = (call: Call) => Destination | Promise<Destination>;

interface ConnectionParts {
  readonly clock: Clock;
  readonly log: Logger;
  readonly nonce: string;
  readonly guard: Guard;
  readonly requestBytes: Budget;
  readonly handlers: ReadonlyMap<number, Handler>;
  readonly closed: () => void;
}

/** The worker's end of a data connection. */
export class ServedConnection {
  readonly #parts: ConnectionParts;
  readonly #reader: FrameReader;
  readonly #socket: Socket;
  readonly #room: Wakeup;
  readonly #disconnect = this.close.bind(this);
  #unsent = 0;
  #readsSeen = 0;
  #quietTicks = 0;
  #unsentTicks = 0;
  #framesSeen = 0;
  #frameTicks = 0;
  #strangerTicks = 0;
  #refused = false;
  /** Gives back the budget of the frame whose message is arriving. */
  #releaseMessage: (() => void) | undefined;
  /** The same, of each request until it is answered. */
  readonly #unanswered = new Set<() => void>();
  #open = true;

  constructor(open: (receiver: Receiver) => Socket, parts: ConnectionParts) {
    this.#parts = parts;
    this.#room = new Wakeup(parts.clock);
    this.#reader = new FrameReader({
      screen: this.#screen.bind(this),
      begin: (head) => (this.#unanswered.size < MAX_OUTSTANDING ? this.#begin(head) : this.#beginLater(head)),
      resume: () => {
        this.#socket.resume();
      },
      violated: this.refuse.bind(this),
      closed: this.close.bind(this),
    });
    this.#socket = open(this.#reader);
    this.#socket.write(helloFrame(parts.nonce));
  }

  tick(closeIdle: boolean, poolIsBlocked = false): void {
    this.#quietTicks = this.#reader.reads === this.#readsSeen ? this.#quietTicks + 1 : 0;
    this.#readsSeen = this.#reader.reads;
    this.#unsentTicks = this.#unsent > 0 ? this.#unsentTicks + 1 : 0;
    const { waitingForPeer, frames } = this.#reader;
    this.#frameTicks = waitingForPeer && frames === this.#framesSeen ? this.#frameTicks + 1 : 0;
    this.#framesSeen = frames;
    this.#strangerTicks = this.#refused || !this.#parts.guard.known ? this.#strangerTicks + 1 : 0;
    const stalled =
      (waitingForPeer &&
        this.#quietTicks >=
          (poolIsBlocked && this.#reader.fillsPayload ? BLOCKING_FRAME_TICKS : STALLED_FRAME_TICKS)) ||
      this.#frameTicks >= WHOLE_FRAME_TICKS ||
      this.#strangerTicks >= STRANGER_TICKS;
    const idle = closeIdle && this.#unanswered.size === 0 && this.#quietTicks >= IDLE_TICKS;
    if (stalled || idle || this.#unsentTicks >= STALLED_REPLY_TICKS) this.close();
  }

  /** Says why, and closes. */
  refuse(error: ShoalError): void {
    this.#refused = true;
    this.#reader.stop();
    this.#parts.log.warn(`closing a data connection: ${error.message}`);
    void this.#send(FrameType.failure, 0, encode('Failure', toFailure(error))).then(() =>
      this.#parts.clock.after(LINGER_MS, this.close.bind(this), { background: true }),
    );
  }

  close(): void {
    if (!this.#open) return;
    this.#open = false;
    this.#releaseMessage?.();
    for (const release of this.#unanswered) release();
    this.#unanswered.clear();
    this.#reader.stop();
    this.#socket.close();
    this.#room.notify();
    this.#parts.closed();
  }

  #screen(type: number, messageBytes: number, payloadBytes: number): void {
    const { guard, requestBytes } = this.#parts;
    guard.screen(type, messageBytes, payloadBytes);
    this.#releaseMessage = requestBytes.take(guard.user, messageBytes);
    if (!this.#releaseMessage)
      throw new ShoalError('UNAVAILABLE', 'it has too many large requests under way');
  }

  async #beginLater(head: FrameHead): Promise<Destination> {
    const hasRoom = (): boolean => this.#unanswered.size < MAX_OUTSTANDING || !this.#open;
    if (!(await this.#room.until(hasRoom, STALLED_REPLY_TICKS * TICK_MS)) || !this.#open) {
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        `more than ${MAX_OUTSTANDING} requests are waiting on one connection`,
      );
    }
    return this.#begin(head);
  }

  #begin(head: FrameHead): Destination | Promise<Destination> {
    const call = this.#call(head);
    try {
      const handler = this.#parts.handlers.get(head.type);
      if (!handler)
        throw new ShoalError('UNSUPPORTED', `this worker does not know frames of type ${head.type}`);
      this.#parts.guard.checkType(head.type);
      return handler(call);
    } catch (error) {
      return call.skip(error);
    }
  }

  #call(head: FrameHead): Call {
    const release = this.#releaseMessage!;
    this.#releaseMessage = undefined;
    this.#unanswered.add(release);
    const answer = async (type: number, message: Uint8Array, payload?: Part[]): Promise<void> => {
      await this.#send(type, head.id, message, payload);
      if (this.#unanswered.delete(release)) release();
      this.#room.notify();
    };
    const call: Call = {
      head,
      sendsFiles: this.#socket.sendsFiles === true,
      disconnect: this.#disconnect,
      skip: (error) => ({ parts: [head.payloadBytes], arrived: call.fail.bind(call, error) }),
      reply: (name, message, payload) => answer(FrameType.reply, encode(REQUESTS[name][1], message), payload),
      fail: (error) => {
        if (!(error instanceof ShoalError)) this.#parts.log.warn(`a request failed: ${messageOf(error)}`);
        void answer(FrameType.failure, encode('Failure', toFailure(error)));
      },
    };
    return call;
  }

  async #send(type: number, id: number, message: Uint8Array, payload?: Part[]): Promise<void> {
    if (!this.#open) return;
    const written = deferred();
    this.#unsent++;
    this.#socket.write(frameParts(type, id, message, payload), written.resolve);
    await written.promise;
    this.#unsent--;
    this.#unsentTicks = 0;
  }
}
