import { setMaxListeners } from 'node:events';
import { rootCertificates } from 'node:tls';
import { Etcd3, type IOptions } from 'etcd3';
import { messageOf, ShoalError } from '#common/errors';
import { MAX_MESSAGE_BYTES } from '#common/protocol/limits';
import { systemClock } from '#common/runtime/clock';
import { abortable, checkAborted, sleep } from '#common/runtime/waiting';
import type { Pems } from '#common/security/tls';

/** etcd drops a proposal in silence when its leader changes, so the first try is given up early. */
const FIRST_TRY_MS = 1000;
const LONGEST_TRY_MS = 4000;
const REPEAT_FOR_MS = 10_000;
const PAUSE_MS = 50;
const LONGEST_ALLOWANCE_MS = 60_000;

type Policies = Required<NonNullable<IOptions['faultHandling']>>;
/** The library's own retries and circuit breaker would keep a healthy member out of use for seconds. */
const NO_POLICY = {
  execute: (run: () => unknown) => Promise.resolve().then(run),
} as unknown as Policies['global'];

export type Request<T> = (client: Etcd3, options: { deadline: number }) => Promise<T>;

/** Requests to an etcd cluster. They stay with one endpoint until that fails. */
export class Etcd {
  readonly #clients: readonly Etcd3[];
  #index = 0;
  #tenure = newTenure();

  /** `pems` are for https endpoints. */
  constructor(endpoints: readonly string[], pems?: Pems) {
    this.#clients = endpoints.map(
      (hosts) =>
        new Etcd3({
          hosts,
          credentials: hosts.startsWith('https:') && pems ? credentialsFrom(pems) : undefined,
          faultHandling: { global: NO_POLICY, host: () => NO_POLICY },
          grpcOptions: {
            'grpc.max_receive_message_length': MAX_MESSAGE_BYTES,
            'grpc.max_reconnect_backoff_ms': 500,
            'grpc.initial_reconnect_backoff_ms': 100,
            'grpc.use_local_subchannel_pool': 1,
            'grpc.enable_http_proxy': 0,
            'grpc.enable_channelz': 0,
          },
        }),
    );
  }

  /** Gives the client for a stream. The signal aborts when requests move to another endpoint. */
  get current(): { readonly client: Etcd3; readonly left: AbortSignal } {
    return { client: this.#clients[this.#index]!, left: this.#tenure.signal };
  }

  async once<T>(request: Request<T>, timeoutMs = FIRST_TRY_MS): Promise<T> {
    const { client, left } = this.current;
    try {
      return await request(client, { deadline: Date.now() + timeoutMs });
    } catch (cause) {
      if (!left.aborted && this.#clients.length > 1) this.#moveOn();
      const silent = messageOf(cause).includes('DEADLINE_EXCEEDED');
      const reason = silent ? 'no answer, as when it has no quorum' : messageOf(cause);
      throw new ShoalError('UNAVAILABLE', `etcd: ${reason}`, { cause });
    }
  }

  /**
   * The request must be safe to carry out twice, and late. Time for which this thread was too busy to hear an answer
   * does not count against etcd, and the next try allows for as much again.
   */
  async repeat<T>(request: Request<T>, signal: AbortSignal): Promise<T> {
    let [waitedMs, busyMs] = [0, 0];
    for (let timeoutMs = FIRST_TRY_MS; ; timeoutMs = Math.min(timeoutMs * 1.5, LONGEST_TRY_MS)) {
      checkAborted(signal);
      const before = performance.eventLoopUtilization();
      try {
        return await abortable(this.once(request, timeoutMs + busyMs), signal);
      } catch (error) {
        const { idle, active } = performance.eventLoopUtilization(before);
        waitedMs += idle + PAUSE_MS;
        busyMs = Math.min(Math.ceil(active), LONGEST_ALLOWANCE_MS);
        if (waitedMs >= REPEAT_FOR_MS) throw error;
      }
      await sleep(systemClock, PAUSE_MS, signal);
    }
  }

  close(): void {
    for (const client of this.#clients) client.close();
  }

  #moveOn(): void {
    const left = this.#tenure;
    this.#index = (this.#index + 1) % this.#clients.length;
    this.#tenure = newTenure();
    left.abort(new ShoalError('UNAVAILABLE', 'etcd: the endpoint has failed'));
  }
}

function credentialsFrom({ cert, key, ca = rootCertificates.join('\n') }: Pems): IOptions['credentials'] {
  const own = cert && key ? { certChain: Buffer.from(cert), privateKey: Buffer.from(key) } : {};
  return { rootCertificate: Buffer.from(ca), ...own };
}

function newTenure(): AbortController {
  const tenure = new AbortController();
  setMaxListeners(0, tenure.signal);
  return tenure;
}

/** Every key under a prefix that ends in a slash. */
export function under(prefix: string): { key: Buffer; range_end: Buffer } {
  return { key: Buffer.from(prefix), range_end: Buffer.from(`${prefix.slice(0, -1)}0`) };
}
