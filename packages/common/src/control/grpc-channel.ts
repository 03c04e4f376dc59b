import {
  type ChannelOptions,
  Client,
  connectivityState,
  credentials,
  status,
  type StatusObject,
} from '@grpc/grpc-js';
import { type Address, formatAddress } from '../address.ts';
import { getOrAdd } from '../collections.ts';
import { ShoalError } from '../errors.ts';
import { MAX_MESSAGE_BYTES } from '../protocol/limits.ts';
import { abortable, deferred, ignore } from '../runtime/waiting.ts';
import type { ControlChannel, Link, LinkListener, Method } from './channel.ts';
import { directionsIn, fromStatus, isAnswer } from './grpc-errors.ts';
import { MasterList } from './master-list.ts';

export const SERVICE_NAME = 'shoal.v1.Master';

/** For both ends. Pings find a peer that is frozen or cut off. */
export const GRPC_OPTIONS: ChannelOptions = {
  'grpc.max_receive_message_length': MAX_MESSAGE_BYTES,
  'grpc.keepalive_time_ms': 5000,
  'grpc.keepalive_timeout_ms': 8000,
  'grpc.enable_channelz': 0,
};

const CLIENT_OPTIONS: ChannelOptions = {
  ...GRPC_OPTIONS,
  // A frozen leader is left at about the time that another has taken over.
  'grpc.keepalive_time_ms': 2000,
  'grpc.keepalive_timeout_ms': 4000,
  'grpc.initial_reconnect_backoff_ms': 50,
  'grpc.max_reconnect_backoff_ms': 500,
  'grpc.dns_min_time_between_resolutions_ms': 1000,
  'grpc.service_config_disable_resolution': 1,
  // Data connections cannot use a proxy, so control calls do not either.
  'grpc.enable_http_proxy': 0,
  // Otherwise a closed channel leaves its connection in a pool that the whole process shares.
  'grpc.use_local_subchannel_pool': 1,
  'grpc.enable_retries': 0,
};

/** Messages are encoded before they reach gRPC, which lets the simulator carry the same bytes. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** A frozen or cut-off master neither accepts nor refuses a connection. Where there are others, it gets this long. */
const CONNECT_MS = 2000;
/** For how long a master's own refusal is worth repeating beside another's silence. */
const REFUSAL_MS = 10_000;

/** Talks to one master. It follows pointers to the leader, and moves on from one that is unavailable. */
export function openGrpcChannel(addresses: readonly Address[]): ControlChannel {
  return new GrpcChannel(new MasterList(addresses.map(formatAddress)));
}

class GrpcChannel implements ControlChannel {
  readonly masters: MasterList;
  readonly #clients = new Map<string, Client>();
  #refusal: { readonly master: string; readonly message: string; readonly at: number } | undefined;
  #closed = false;

  constructor(masters: MasterList) {
    this.masters = masters;
  }

  async call(
    method: Method,
    request: Uint8Array,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<Uint8Array> {
    const deadline = Date.now() + Math.ceil(timeoutMs);
    for (let redirected = false; ; redirected = true) {
      const master = this.masters.current;
      const { result, reply } = await this.#callOne(master, method, request, deadline, signal);
      const { leader } = this.#heed(result);
      if (reply) {
        this.#refusal = undefined;
        return reply;
      }
      const error = this.#failed(master, result, leader);
      if (redirected || !leader || error.code !== 'UNAVAILABLE') throw error;
    }
  }

  attach(listener: LinkListener): Link {
    const master = this.masters.current;
    const client = this.#client(master);
    const stream = client.makeBidiStreamRequest(`/${SERVICE_NAME}/Attach`, asBuffer, asBuffer);
    const timer = this.#limitConnecting(client, stream);
    let open = true;
    stream.on('data', (message: Buffer) => {
      if (open) listener.message(message);
    });
    // The status event follows every error, and comes for a clean end too.
    stream.on('error', ignore).on('status', (result) => {
      clearTimeout(timer);
      if (open) listener.closed(this.#failed(master, result, this.#heed(result).leader));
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
    for (const client of this.#clients.values()) client.close();
  }

  async #callOne(
    master: string,
    method: Method,
    request: Uint8Array,
    deadline: number,
    signal: AbortSignal | undefined,
  ): Promise<{ result: StatusObject; reply: Uint8Array | undefined }> {
    const client = this.#client(master);
    const ended = deferred<StatusObject>();
    let reply: Uint8Array | undefined;
    const path = `/${SERVICE_NAME}/${method}`;
    const call = client.makeUnaryRequest(
      path,
      asBuffer,
      asBuffer,
      request,
      { deadline },
      (_, bytes) => (reply = bytes),
    );
    call.on('status', ended.resolve);
    const timer = this.#limitConnecting(client, call);
    try {
      return { result: await abortable(ended.promise, signal), reply };
    } finally {
      clearTimeout(timer);
      if (signal?.aborted) call.cancel();
    }
  }

  #limitConnecting(client: Client, call: { cancel(): void }): NodeJS.Timeout | undefined {
    const isReady = (): boolean =>
      client.getChannel().getConnectivityState(false) === connectivityState.READY;
    if (isReady() || this.masters.all.length === 1) return undefined;
    return setTimeout(() => {
      if (!isReady()) call.cancel();
    }, CONNECT_MS);
  }

  #client(master: string): Client {
    if (this.#closed) throw new ShoalError('CLOSED', 'the connection to the master is closed');
    return getOrAdd(this.#clients, master, () => {
      for (const [name, client] of this.#clients) {
        if (!this.masters.all.includes(name) && this.#clients.delete(name)) client.close();
      }
      return new Client(`dns:${master}`, credentials.createInsecure(), CLIENT_OPTIONS);
    });
  }

  #heed({ metadata }: StatusObject): { leader?: string | undefined } {
    const directions = directionsIn(metadata);
    this.masters.learn(directions.masters);
    return directions;
  }

  #failed(master: string, result: StatusObject, leader: string | undefined): ShoalError {
    const details = result.code === status.CANCELLED ? 'it does not answer' : result.details;
    const error = fromStatus({ ...result, details }, master);
    if (error.code !== 'UNAVAILABLE') return error;
    this.masters.failed(master, leader);
    if (isAnswer(result)) this.#refusal = { master, message: error.message, at: Date.now() };
    // The last master tried may be a dead one, while a live one has said what is wrong.
    const refusal = this.#refusal;
    if (!refusal || refusal.master === master || Date.now() - refusal.at > REFUSAL_MS) return error;
    return new ShoalError('UNAVAILABLE', `${refusal.message}; ${error.message}`);
  }
}
