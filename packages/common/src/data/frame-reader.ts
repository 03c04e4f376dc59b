import { ShoalError, toShoalError } from '../errors.ts';
import { KIB, MAX_MESSAGE_BYTES, MAX_PAYLOAD_BYTES } from '../protocol/limits.ts';
import type { Receiver } from '../runtime/network.ts';
import {
  checkHello,
  checkMessage,
  CHECKSUM_BYTES,
  FRAME_PREFIX_BYTES,
  FrameType,
  type Peer,
} from './frame.ts';

export interface FrameHead {
  readonly type: number;
  readonly id: number;
  readonly message: Buffer;
  readonly payloadBytes: number;
}

/** Where a frame's payload goes. */
export interface Destination {
  /** Buffers to fill, and counts of bytes to skip, adding up to the payload's length. */
  readonly parts: readonly (Uint8Array | number)[];
  arrived(): void;
  /** This is called in place of `arrived` when the connection ends first. */
  abandoned?(): void;
}

export interface FrameSink {
  greeted?(peer: Peer): void;
  /** May refuse a frame by its prefix, before anything is allocated for it. That ends the connection. */
  screen?(type: number, messageBytes: number, payloadBytes: number): void;
  /** Gets every frame but the hello. The connection is paused while a promised destination is awaited. */
  begin(head: FrameHead): Destination | Promise<Destination>;
  resume(): void;
  /** The peer broke the protocol, and nothing more can be read. */
  violated(error: ShoalError): void;
  closed(error: Error): void;
}

const MAX_HELLO_BYTES = 4 * KIB;
/** Below this, one read that may bring several frames beats a read straight into place. */
const DIRECT_BYTES = 4 * KIB;
/** All connections share this buffer, since each read is consumed or copied before the next. */
const scratch = Buffer.allocUnsafeSlow(16 * KIB);

/** Cuts a connection's bytes into frames, and has large payloads received straight into their final place. */
export class FrameReader implements Receiver {
  readonly #sink: FrameSink;
  readonly #prefix = Buffer.alloc(FRAME_PREFIX_BYTES);
  #greeted = false;
  #checksums = false;
  #stopped = false;
  /** What is being filled: the prefix, a message, or a payload. */
  #destination: Destination;
  #partIndex = 0;
  #filled = 0;
  #direct: Uint8Array | undefined;
  /** During a pause, this holds the bytes that have arrived past it. */
  #backlog: Uint8Array | undefined;
  /** Rises with every read. */
  reads = 0;
  /** Rises with every prefix. */
  frames = 0;

  constructor(sink: FrameSink) {
    this.#sink = sink;
    this.#destination = this.#prefixDestination();
  }

  /** Whether the peer has left a frame, or its hello, unfinished. */
  get waitingForPeer(): boolean {
    return (
      !this.#backlog && (!this.#greeted || this.#destination.parts[0] !== this.#prefix || this.#filled > 0)
    );
  }

  /** Whether it is within a payload whose memory must be given back if the connection ends. */
  get fillsPayload(): boolean {
    return this.#destination.abandoned !== undefined;
  }

  target(): Uint8Array {
    const part = this.#stopped || this.#backlog ? undefined : this.#destination.parts[this.#partIndex];
    const direct = typeof part === 'object' && part.length - this.#filled >= DIRECT_BYTES;
    this.#direct = direct ? part.subarray(this.#filled) : undefined;
    return this.#direct ?? scratch;
  }

  received(buffer: Uint8Array, length: number): boolean {
    this.reads++;
    if (this.#backlog) {
      this.#backlog = Buffer.concat([this.#backlog, buffer.subarray(0, length)]);
    } else if (buffer === this.#direct) {
      this.#filled += length;
      this.#consume(buffer.subarray(0, 0));
    } else {
      this.#consume(buffer.subarray(0, length));
    }
    return !this.#stopped && !this.#backlog;
  }

  closed(error: Error): void {
    this.stop();
    this.#sink.closed(error);
  }

  stop(): void {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#destination.abandoned?.();
  }

  #consume(bytes: Uint8Array): void {
    let offset = 0;
    while (!this.#stopped) {
      if (this.#backlog) {
        this.#backlog = Buffer.from(bytes.subarray(offset));
        return;
      }
      const part = this.#destination.parts[this.#partIndex];
      if (part === undefined) {
        const finished = this.#destination;
        this.#expect(this.#prefixDestination());
        finished.arrived();
        continue;
      }
      const wanted = (typeof part === 'number' ? part : part.length) - this.#filled;
      const taken = Math.min(wanted, bytes.length - offset);
      if (typeof part === 'object' && taken > 0)
        part.set(bytes.subarray(offset, offset + taken), this.#filled);
      offset += taken;
      this.#filled += taken;
      if (taken < wanted) return;
      this.#partIndex++;
      this.#filled = 0;
    }
  }

  #expect(destination: Destination): void {
    this.#destination = destination;
    this.#partIndex = 0;
    this.#filled = 0;
  }

  #prefixDestination(): Destination {
    return { parts: [this.#prefix], arrived: this.#guarded(this.#readPrefix.bind(this)) };
  }

  #guarded(step: () => void): () => void {
    return () => {
      try {
        step();
      } catch (error) {
        this.#violated(error);
      }
    };
  }

  #violated(error: unknown): void {
    this.stop();
    this.#sink.violated(toShoalError(error));
  }

  #readPrefix(): void {
    const type = this.#prefix.readUInt32LE(0);
    const id = this.#prefix.readUInt32LE(4);
    const sentBytes = this.#prefix.readUInt32LE(8);
    const messageBytes = this.#checksums ? Math.max(0, sentBytes - CHECKSUM_BYTES) : sentBytes;
    const payloadBytes = this.#prefix.readUInt32LE(12);
    if (!this.#greeted && (type !== FrameType.hello || messageBytes > MAX_HELLO_BYTES || payloadBytes > 0)) {
      throw new ShoalError('INVALID_ARGUMENT', "the peer's first frame is not a Shoal hello");
    }
    if (messageBytes > MAX_MESSAGE_BYTES || payloadBytes > MAX_PAYLOAD_BYTES) {
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        `a frame has a message of ${messageBytes} bytes and a payload of ${payloadBytes}; ` +
          `the limits are ${MAX_MESSAGE_BYTES} and ${MAX_PAYLOAD_BYTES}`,
      );
    }
    this.frames++;
    if (this.#greeted) this.#sink.screen?.(type, messageBytes, payloadBytes);
    const message = Buffer.allocUnsafe(sentBytes);
    const begin = this.#begin.bind(this, { type, id, message, payloadBytes });
    this.#expect({ parts: [message], arrived: this.#guarded(begin) });
  }

  #begin(head: FrameHead): void {
    if (!this.#greeted) {
      const peer = checkHello(this.#prefix, head.message);
      this.#greeted = true;
      this.#checksums = peer.checksums;
      this.#sink.greeted?.(peer);
      return;
    }
    const message = this.#checksums ? checkMessage(this.#prefix, head.message) : head.message;
    const destination = this.#sink.begin({ ...head, message });
    if (destination instanceof Promise) {
      this.#backlog = new Uint8Array(0);
      destination.then(this.#carryOn.bind(this), this.#violated.bind(this));
    } else {
      this.#expect(destination);
    }
  }

  #carryOn(destination: Destination): void {
    if (this.#stopped) {
      destination.abandoned?.();
      return;
    }
    const backlog = this.#backlog!;
    this.#backlog = undefined;
    this.#expect(destination);
    if (this.received(backlog, backlog.length)) this.#sink.resume();
  }
}
