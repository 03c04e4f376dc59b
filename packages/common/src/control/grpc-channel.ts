import { type ChannelOptions, Client, credentials, type StatusObject } from '@grpc/grpc-js';
import { type Address, formatAddress } from '../address.ts';
import { ShoalError } from '../errors.ts';
import { MAX_MESSAGE_BYTES } from '../protocol/limits.ts';
import { abortable, deferred, ignore } from '../runtime/waiting.ts';
import type { ControlChannel, Link, LinkListener, Method } from './channel.ts';
import { fromStatus } from './grpc-errors.ts';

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

/** Talks to one of the addresses, and moves on to the next when that cannot be reached. */
export function openGrpcChannel(addresses: readonly Address[]): ControlChannel {
  return new GrpcChannel(addresses.map(formatAddress));
}

class GrpcChannel implements ControlChannel {
  readonly #masters: { readonly name: string; readonly client: Client }[];
  #current = 0;
  #closed = false;

  constructor(names: string[]) {
    this.#masters = names.map((name) => ({
      name,
      client: new Client(`dns:${name}`, credentials.createInsecure(), CLIENT_OPTIONS),
    }));
  }

  async call(
    method: Method,
    request: Uint8Array,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<Uint8Array> {
    const index = this.#current;
    const reply = deferred<Uint8Array>();
    const call = this.#client().makeUnaryRequest(
      `/${SERVICE_NAME}/${method}`,
      asBuffer,
      asBuffer,
      request,
      { deadline: Date.now() + Math.ceil(timeoutMs) },
      (error, bytes) => {
        if (bytes) reply.resolve(bytes);
        else if (!signal?.aborted) reply.reject(this.#failed(index, error!));
      },
    );
    try {
      return await abortable(reply.promise, signal);
    } finally {
      if (signal?.aborted) call.cancel();
    }
  }

  attach(listener: LinkListener): Link {
    const index = this.#current;
    const stream = this.#client().makeBidiStreamRequest(`/${SERVICE_NAME}/Attach`, asBuffer, asBuffer);
    let open = true;
    stream.on('data', (message: Buffer) => {
      if (open) listener.message(message);
    });
    // The status event follows every error, and comes for a clean end too.
    stream.on('error', ignore).on('status', (result) => {
      if (open) listener.closed(this.#failed(index, result));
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
    for (const { client } of this.#masters) client.close();
  }

  #client(): Client {
    if (this.#closed) throw new ShoalError('CLOSED', 'the connection to the master is closed');
    return this.#masters[this.#current]!.client;
  }

  #failed(index: number, result: StatusObject): ShoalError {
    const error = fromStatus(result, this.#masters[index]!.name);
    if (error.code === 'UNAVAILABLE' && this.#current === index)
      this.#current = (index + 1) % this.#masters.length;
    return error;
  }
}
