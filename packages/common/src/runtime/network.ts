import type { Address } from '../address.ts';

/** Takes the bytes of one connection. */
export interface Receiver {
  /** Where the next bytes should land. A network may ignore it, and deliver them in a buffer of its own. */
  target(): Uint8Array;
  /** The first `length` bytes of `buffer` have arrived. Returning false pauses the socket. */
  received(buffer: Uint8Array, length: number): boolean;
  /** This is called once, unless the socket was closed from this side. */
  closed(error: Error): void;
}

/** Bytes of a file that are in the page cache, or were a moment ago. */
export interface FilePart {
  readonly length: number;
  /** Has the kernel send what it can from `offset` on without waiting, and gives how much that was. */
  sendTo(descriptor: number, offset: number): number;
  /** Gives at least one of the bytes from `offset` on. If it rejects, the connection closes. */
  read(offset: number): Promise<Uint8Array>;
}

export type Part = Uint8Array | FilePart;

export interface Socket {
  /** Only such a socket may be given a `FilePart`. */
  readonly sendsFiles?: boolean;
  /** The parts must stay unchanged until `written` runs, which it does even if the socket closes first. */
  write(parts: readonly Part[], written?: () => void): void;
  resume(): void;
  /** Whether this socket keeps the process alive. */
  hold(held: boolean): void;
  close(): void;
}

export interface Listener {
  readonly port: number;
  /** Stops accepting. Open sockets are their owner's to close. */
  close(): void;
}

/** `socket` names a Unix socket of the same server, which a network may try first, or listen on as well. */
export interface Route extends Address {
  readonly socket?: string;
}

export interface Network {
  /** Writes may start at once, and a failure to connect shows as a close. */
  connect(address: Route, receiver: Receiver): Socket;
  /** `accept` gets each new connection, and starts it by calling `open`. Past `maxConnections` they are dropped. */
  listen(
    address: Route,
    accept: (open: (receiver: Receiver) => Socket) => void,
    maxConnections?: number,
  ): Promise<Listener>;
}
