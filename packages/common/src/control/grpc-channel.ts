import { Metadata, status, type StatusObject } from '@grpc/grpc-js';
import { type Address, formatAddress } from '../address.ts';
import { getOrAdd } from '../collections.ts';
import { ShoalError } from '../errors.ts';
import { systemClock } from '../runtime/clock.ts';
import { runningClock } from '../runtime/running-clock.ts';
import { abortable, deferred, ignore } from '../runtime/waiting.ts';
import type { Tls } from '../security/tls.ts';
import type { ControlChannel, Link, LinkListener, Method } from './channel.ts';
import { directionsIn, fromStatus, isAnswer } from './grpc-errors.ts';
import { MasterDialer } from './master-dialer.ts';
import { MasterList } from './master-list.ts';

export const SERVICE_NAME = 'shoal.v1.Master';

/** Messages are encoded before they reach gRPC, which lets the simulator carry the same bytes. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** A master's own refusal is worth repeating beside another's silence for this long. */
const REFUSAL_MS = 10_000;

/** Talks to one master. It follows pointers to the leader, and moves on from one that is unavailable. */
export function openGrpcChannel(addresses: readonly Address[], tls?: Tls): ControlChannel {
  return new GrpcChannel(new MasterList(addresses.map(formatAddress)), tls);
}

function headers(credential: string | undefined): Metadata {
  const metadata = new Metadata();
  if (credential) metadata.set('authorization', `Bearer ${credential}`);
  return metadata;
}

class GrpcChannel implements ControlChannel {
  readonly masters: MasterList;
  readonly #tls: Tls | undefined;
  readonly #clock = runningClock(systemClock);
  readonly #dialers = new Map<string, MasterDialer>();
  #refusal: { readonly master: string; readonly message: string; readonly at: number } | undefined;
  #closed = false;

  constructor(masters: MasterList, tls: Tls | undefined) {
    this.masters = masters;
    this.#tls = tls;
  }

  async call(
    method: Method,
    request: Uint8Array,
    timeoutMs: number,
    signal?: AbortSignal,
    credential?: string,
  ): Promise<Uint8Array> {
    const deadline = this.#clock.now() + timeoutMs;
    for (let redirected = false; ; redirected = true) {
      const master = this.masters.current;
      const { result, reply } = await this.#callOne(master, method, request, {
        deadline,
        signal,
        credential,
      });
      const { leader } = this.#learnMasters(result);
      if (reply) {
        this.#refusal = undefined;
        return reply;
      }
      const error = this.#failed(master, result, leader);
      if (redirected || !leader || error.code !== 'UNAVAILABLE') throw error;
    }
  }

  attach(listener: LinkListener, credential?: string): Link {
    const master = this.masters.current;
    const { call: stream, forget } = this.#dialer(master).start((client) =>
      client.makeBidiStreamRequest(`/${SERVICE_NAME}/Attach`, asBuffer, asBuffer, headers(credential)),
    );
    let open = true;
    stream.on('data', (message: Buffer) => {
      if (open) listener.message(message);
    });
    // The status event follows every error, and comes for a clean end too.
    stream.on('error', ignore).on('status', (result) => {
      forget();
      if (open) listener.closed(this.#failed(master, result, this.#learnMasters(result).leader));
      open = false;
    });
    return {
      send(message) {
        if (open) stream.write(message);
      },
      close() {
        open = false;
        stream.cancel();
      },
    };
  }

  close(): void {
    this.#closed = true;
    for (const dialer of this.#dialers.values()) dialer.close();
  }

  async #callOne(
    master: string,
    method: Method,
    request: Uint8Array,
    { deadline, signal, credential }: { deadline: number; signal?: AbortSignal; credential?: string },
  ): Promise<{ result: StatusObject; reply: Uint8Array | undefined }> {
    const ended = deferred<StatusObject>();
    let reply: Uint8Array | undefined;
    const path = `/${SERVICE_NAME}/${method}`;
    const { call, forget } = this.#dialer(master).start((client) =>
      client.makeUnaryRequest(
        path,
        asBuffer,
        asBuffer,
        request,
        headers(credential),
        (_, bytes) => (reply = bytes),
      ),
    );
    call.on('status', ended.resolve);
    // gRPC's own deadline would go on running through a stall of this process.
    const timer = this.#clock.after(deadline - this.#clock.now(), () => call.cancel());
    try {
      return { result: await abortable(ended.promise, signal), reply };
    } finally {
      timer.cancel();
      forget();
      if (signal?.aborted) call.cancel();
    }
  }

  #dialer(master: string): MasterDialer {
    if (this.#closed) throw new ShoalError('CLOSED', 'the connection to the master is closed');
    return getOrAdd(this.#dialers, master, () => {
      for (const [name, dialer] of this.#dialers)
        if (!this.masters.all.includes(name) && this.#dialers.delete(name)) dialer.close();
      return new MasterDialer(master, this.#tls, this.#clock);
    });
  }

  #learnMasters({ metadata }: StatusObject): { leader?: string | undefined } {
    const directions = directionsIn(metadata);
    this.masters.learn(directions.masters);
    return directions;
  }

  #failed(master: string, result: StatusObject, leader: string | undefined): ShoalError {
    const details = result.code === status.CANCELLED ? 'it does not answer' : result.details;
    const error = fromStatus({ ...result, details }, master);
    if (error.code !== 'UNAVAILABLE') return error;
    this.masters.failed(master, leader);
    if (isAnswer(result)) this.#refusal = { master, message: error.message, at: this.#clock.now() };
    // The last master tried may be a dead one, while a live one has said what is wrong.
    const refusal = this.#refusal;
    if (!refusal || refusal.master === master || this.#clock.now() - refusal.at > REFUSAL_MS) return error;
    return new ShoalError('UNAVAILABLE', `${refusal.message}; ${error.message}`);
  }
}
