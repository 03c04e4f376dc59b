import type { Clock, Timer } from '../runtime/clock.ts';
import { ignore } from '../runtime/waiting.ts';
import type { Tls } from '../security/tls.ts';
import { GrpcClient } from './grpc-client.ts';

/** A master that is frozen, cut off or gone from its address neither accepts nor refuses a connection. */
const CONNECT_MS = 2000;

interface Call {
  cancel(): void;
}

/**
 * Keeps a connection to one master. gRPC would wait minutes for a silent address, so a client that has not connected
 * in time gives way to a new one, which resolves the name again.
 */
export class MasterDialer {
  readonly #master: string;
  readonly #tls: Tls | undefined;
  readonly #clock: Clock;
  /** The calls that began while the client was not connected. */
  readonly #waiting = new Set<Call>();
  #client: GrpcClient | undefined;
  /** The first client that was too slow. It goes on trying, since the name server or the link may only be slow. */
  #straggler: GrpcClient | undefined;
  #tlsContext: object | undefined;
  #timer: Timer | undefined;

  constructor(master: string, tls: Tls | undefined, clock: Clock) {
    this.#master = master;
    this.#tls = tls;
    this.#clock = clock;
  }

  /** Starts a call, and cancels it if no connection is made in time. `forget` is for when the call has ended. */
  start<T extends Call>(begin: (client: GrpcClient) => T): { call: T; forget: () => void } {
    const client = this.#choose();
    const call = begin(client);
    if (client.ready) return { call, forget: ignore };
    this.#waiting.add(call);
    this.#timer ??= this.#clock.after(CONNECT_MS, this.#giveWay.bind(this), { background: true });
    return { call, forget: () => this.#waiting.delete(call) };
  }

  close(): void {
    this.#stopWaiting();
    this.#client?.close();
    this.#straggler?.close();
    this.#client = this.#straggler = undefined;
  }

  #choose(): GrpcClient {
    if (!this.#client?.ready && this.#straggler?.ready)
      [this.#client, this.#straggler] = [this.#straggler, this.#client];
    if (this.#client?.ready) {
      this.#connected();
      return this.#client;
    }
    // A client keeps the TLS files that it was made with, which only matters when it must connect again.
    const context = this.#tls?.context;
    if (context !== this.#tlsContext) this.close();
    this.#tlsContext = context;
    return (this.#client ??= new GrpcClient(this.#master, this.#tls));
  }

  #connected(): void {
    this.#stopWaiting();
    this.#straggler?.close();
    this.#straggler = undefined;
  }

  #giveWay(): void {
    const client = this.#client!;
    if (client.ready) {
      this.#connected();
      return;
    }
    for (const call of this.#waiting) call.cancel();
    this.#stopWaiting();
    this.#client = undefined;
    if (this.#straggler) client.close();
    else this.#straggler = client;
  }

  #stopWaiting(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#waiting.clear();
  }
}
