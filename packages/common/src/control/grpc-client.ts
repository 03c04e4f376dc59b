import { setMaxListeners } from 'node:events';
import { type ChannelOptions, Client, connectivityState, credentials, experimental } from '@grpc/grpc-js';
import { MAX_MESSAGE_BYTES } from '../protocol/limits.ts';
import type { Tls } from '../security/tls.ts';

/** Both ends use these options. Pings find a peer that is frozen or cut off. */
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

const SCHEME = 'shoal';
const SIGNAL_OPTION = 'shoal.signal';

/**
 * gRPC's own resolver, with a signal added to each address. gRPC hands the address to `net.connect`, and never ends a
 * socket that is still connecting, which would keep the process alive for minutes. A test holds it to the former.
 */
class AbortableResolver implements experimental.Resolver {
  readonly #dns: experimental.Resolver;

  constructor(
    target: experimental.GrpcUri,
    listener: experimental.ResolverListener,
    options: ChannelOptions,
  ) {
    const signal = options[SIGNAL_OPTION] as AbortSignal;
    const withSignal = ({ addresses }: experimental.Endpoint): experimental.Endpoint => ({
      addresses: addresses.map((address) => ({ ...address, signal })),
    });
    this.#dns = experimental.createResolver(
      { ...target, scheme: 'dns' },
      (found, ...rest) =>
        listener(found.ok ? { ok: true, value: found.value.map(withSignal) } : found, ...rest),
      options,
    );
  }

  static getDefaultAuthority({ path }: experimental.GrpcUri): string {
    return path;
  }

  updateResolution(): void {
    this.#dns.updateResolution();
  }

  destroy(): void {
    this.#dns.destroy();
  }
}

experimental.registerResolver(SCHEME, AbortableResolver);

/** A gRPC client of one master. It resolves the name and connects at its first call. */
export class GrpcClient extends Client {
  readonly #abandoned: AbortController;

  constructor(master: string, tls: Tls | undefined) {
    const abandoned = new AbortController();
    setMaxListeners(0, abandoned.signal);
    const options: ChannelOptions = { ...CLIENT_OPTIONS, [SIGNAL_OPTION]: abandoned.signal };
    let security = credentials.createInsecure();
    if (tls) {
      const { servername, checkServerIdentity } = tls.clientOptions(master.replace(/^\[|\]?:\d+$/g, ''));
      security = credentials.createFromSecureContext(tls.context, { checkServerIdentity });
      // gRPC would send an IP address as the server's name, which Node refuses. The check above does not use it.
      options['grpc.ssl_target_name_override'] = servername ?? 'shoal.invalid';
    }
    super(`${SCHEME}:${master}`, security, options);
    this.#abandoned = abandoned;
  }

  get ready(): boolean {
    return this.getChannel().getConnectivityState(false) === connectivityState.READY;
  }

  override close(): void {
    const { ready } = this;
    super.close();
    if (!ready) this.#abandoned.abort();
  }
}
