import type { Address } from '#common/address';
import type { Listener, Network, Receiver, Socket } from '#common/runtime/network';

type Accept = (open: (receiver: Receiver) => Socket) => void;

/** Connections within one thread. Bytes go from the sender's buffers to the receiver's, with no other copy. */
export class MemoryNetwork implements Network {
  readonly #listeners = new Map<number, Accept>();
  #lastPort = 0;

  connect({ port }: Address, receiver: Receiver): Socket {
    const [near, far] = End.pair();
    setImmediate(() => {
      const accept = this.#listeners.get(port);
      if (accept) accept((other) => far.open(other));
      else far.close();
    });
    return near.open(receiver);
  }

  listen(_address: Address, accept: Accept): Promise<Listener> {
    const port = ++this.#lastPort;
    this.#listeners.set(port, accept);
    return Promise.resolve({ port, close: () => void this.#listeners.delete(port) });
  }
}

/** Its queue is bounded as a socket's is: by what senders keep in flight. */
class End implements Socket {
  #peer!: End;
  #receiver: Receiver | undefined;
  /** Bytes for this end, and the senders' callbacks between them. */
  #incoming: (Uint8Array | (() => void))[] = [];
  #paused = false;
  #due = false;
  #closed = false;
  #keepAlive: NodeJS.Timeout | undefined;

  static pair(): [End, End] {
    const [one, other] = [new End(), new End()];
    [one.#peer, other.#peer] = [other, one];
    return [one, other];
  }

  open(receiver: Receiver): this {
    this.#receiver = receiver;
    this.#deliverSoon();
    return this;
  }

  write(parts: readonly Uint8Array[], written?: () => void): void {
    const queue = this.#peer.#incoming;
    if (!this.#closed) for (const part of parts) queue.push(part);
    if (written) queue.push(written);
    this.#peer.#deliverSoon();
  }

  resume(): void {
    this.#paused = false;
    this.#deliverSoon();
  }

  hold(held: boolean): void {
    clearInterval(this.#keepAlive);
    if (held && !this.#closed) this.#keepAlive = setInterval(() => undefined, 2 ** 30);
  }

  close(): void {
    this.#closed = true;
    this.hold(false);
    this.#deliverSoon();
    this.#peer.#deliverSoon();
  }

  /** Delivery comes in a later turn, so that timers and the disk are served in between. */
  #deliverSoon(): void {
    if (!this.#due) setImmediate(this.#deliver.bind(this));
    this.#due = true;
  }

  #deliver(): void {
    this.#due = false;
    const receiver = this.#receiver;
    // What a closed end had yet to send is dropped, since its buffers are its own again.
    const isBroken = (): boolean => this.#closed || this.#peer.#closed;
    let taken = 0;
    for (const item of this.#incoming) {
      if (typeof item === 'function') item();
      else if (!isBroken()) {
        if (!receiver || this.#paused) break;
        this.#paused = !receiver.received(item, item.length);
      }
      taken++;
    }
    this.#incoming = this.#incoming.slice(taken);
    if (this.#closed || !this.#peer.#closed || !receiver) return;
    this.close();
    receiver.closed(new Error('the peer closed the connection'));
  }
}
