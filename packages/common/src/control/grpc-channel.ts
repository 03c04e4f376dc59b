import {
  type ChannelOptions,
  Client,
  connectivityState,
  credentials,
  Metadata,
  status,
  type StatusObject,
} from '@grpc/grpc-js';
import { type Address, formatAddress } from '../address.ts';
import { ShoalError } from '../errors.ts';
import { MAX_MESSAGE_BYTES } from '../protocol/limits.ts';
import { abortable, deferred, ignore } from '../runtime/waiting.ts';
import type { Tls } from '../security/tls.ts';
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
export function openGrpcChannel(addresses: readonly Address[], tls?: Tls): ControlChannel {
  return new GrpcChannel(new MasterList(addresses.map(formatAddress)), tls);
}

function headers(credential: string | undefined): Metadata {
  const metadata = new Metadata();
  if (credential) metadata.set('authorization', `Bearer ${credential}`);
  return metadata;
}

function newClient(master: string, tls: Tls | undefined): Client {
  if (!tls) return new Client(`dns:${master}`, credentials.createInsecure(), CLIENT_OPTIONS);
  const { servername, checkServerIdentity } = tls.clientOptions(master.replace(/^\[|\]?:\d+$/g, ''));
  return new Client(
    `dns:${master}`,
    credentials.createFromSecureContext(tls.context, { checkServerIdentity }),
    {
      ...CLIENT_OPTIONS,
      // gRPC would send an IP address as the server's name, which Node refuses. The check above does not use it.
      'grpc.ssl_target_name_override': servername ?? 'shoal.invalid',
    },
  );
}

function isReady(client: Client): boolean {
  return client.getChannel().getConnectivityState(false) === connectivityState.READY;
}

class GrpcChannel implements ControlChannel {
  readonly masters: MasterList;
  readonly #tls: Tls | undefined;
  readonly #clients = new Map<string, { readonly client: Client; readonly context: object | undefined }>();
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
    const deadline = Date.now() + Math.ceil(timeoutMs);
    for (let redirected = false; ; redirected = true) {
      const master = this.masters.current;
      const { result, reply } = await this.#callOne(master, method, request, {
        deadline,
        signal,
        credential,
      });
      const { leader } = this.#heed(result);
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
    const client = this.#client(master);
    const stream = client.makeBidiStreamRequest(
      `/${SERVICE_NAME}/Attach`,
      asBuffer,
      asBuffer,
      headers(credential),
    );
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
    for (const { client } of this.#clients.values()) client.close();
  }

  async #callOne(
    master: string,
    method: Method,
    request: Uint8Array,
    { deadline, signal, credential }: { deadline: number; signal?: AbortSignal; credential?: string },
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
      headers(credential),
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
    if (isReady(client) || this.masters.all.length === 1) return undefined;
    return setTimeout(() => {
      if (!isReady(client)) call.cancel();
    }, CONNECT_MS);
  }

  #client(master: string): Client {
    if (this.#closed) throw new ShoalError('CLOSED', 'the connection to the master is closed');
    const context = this.#tls?.context;
    const known = this.#clients.get(master);
    // A client keeps the TLS files that it was made with, which only matters when it must connect again.
    if (known && (known.context === context || isReady(known.client))) return known.client;
    for (const [name, { client }] of this.#clients) {
      if ((name === master || !this.masters.all.includes(name)) && this.#clients.delete(name)) client.close();
    }
    const client = newClient(master, this.#tls);
    this.#clients.set(master, { client, context });
    return client;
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
