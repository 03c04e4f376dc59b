import { once } from 'node:events';
import {
  Agent,
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import { finished, pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { S3Server } from './s3-server.ts';

export type RequestKind =
  'put' | 'begin' | 'part' | 'complete' | 'abort' | 'get' | 'head' | 'list' | 'listUploads' | 'remove';

export interface SeenRequest {
  readonly kind: RequestKind;
  /** It starts with the bucket. */
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
}

export interface Reply {
  readonly status: number;
  readonly body: string;
  readonly headers?: Record<string, string>;
}

export type Fault =
  /** The request is never answered, nor passed on. */
  | 'hang'
  | 'slowDown'
  /** The server does the work, and the connection breaks before the reply. */
  | 'loseReply'
  /** Half of the reply's body arrives. Then the connection breaks, or stays silent. */
  | 'cutShort'
  | 'stall'
  | 'flipUpload'
  | 'flipDownload'
  | 'ignoreRange'
  | { readonly delayMs: number }
  /** The proxy answers in the server's place. */
  | { readonly reply: (request: SeenRequest) => Reply };

interface Rule {
  readonly fault: Fault;
  readonly kinds: readonly RequestKind[] | undefined;
  times: number;
}

export function errorReply(status: number, code: string, message = code): Reply {
  return { status, body: `<Error><Code>${code}</Code><Message>${message}</Message></Error>` };
}

/** Stands before an `S3Server`, notes each request, and spoils those that it is told to. */
export class S3Proxy {
  /** A test may empty it. */
  readonly requests: SeenRequest[] = [];
  connections = 0;
  /** While this is set, no listing gives more entries on a page. */
  pageSize: number | undefined;
  readonly #store: S3Server;
  readonly #agent = new Agent({ keepAlive: true });
  readonly #server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (incoming, response) => {
    this.#serve(incoming, response).catch(() => response.destroy());
  }).on('connection', () => this.connections++);
  #rules: Rule[] = [];
  #port = 0;

  private constructor(store: S3Server) {
    this.#store = store;
  }

  static async start(store: S3Server): Promise<S3Proxy> {
    const proxy = new S3Proxy(store);
    await proxy.heal();
    return proxy;
  }

  get endpoint(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  /** Gives what a daemon needs to reach the store through this proxy. */
  env(): Record<string, string> {
    return this.#store.env(this.endpoint);
  }

  /** Counts the requests of these kinds, or all. */
  count(...kinds: RequestKind[]): number {
    return this.requests.filter(({ kind }) => kinds.length === 0 || kinds.includes(kind)).length;
  }

  /** Spoils the next requests of these kinds, or of any, until `heal`. Of several rules, the earliest counts. */
  inject(
    fault: Fault,
    { kinds, times = Infinity }: { kinds?: readonly RequestKind[]; times?: number } = {},
  ): void {
    this.#rules.push({ fault, kinds, times });
  }

  /** Breaks every connection, and refuses new ones until `heal`. */
  async refuse(): Promise<void> {
    const closed = once(this.#server.close(), 'close');
    this.#server.closeAllConnections();
    await closed;
  }

  /** Ends all faults. Requests that hang stay so. */
  async heal(): Promise<void> {
    this.#rules = [];
    if (this.#server.listening) return;
    await once(this.#server.listen(this.#port, '127.0.0.1'), 'listening');
    this.#port = (this.#server.address() as AddressInfo).port;
  }

  async stop(): Promise<void> {
    await this.refuse();
    this.#agent.destroy();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(incoming.url!, this.endpoint);
    const seen = {
      kind: kindOf(incoming.method!, url.searchParams),
      path: decodeURIComponent(url.pathname),
      headers: incoming.headers,
    };
    this.requests.push(seen);
    const rule = this.#rules.find(({ kinds, times }) => times > 0 && (kinds?.includes(seen.kind) ?? true));
    if (rule) rule.times--;
    const fault = rule?.fault === 'slowDown' ? { reply: () => errorReply(503, 'SlowDown') } : rule?.fault;

    if (fault === 'hang') return void incoming.resume();
    if (typeof fault === 'object' && 'reply' in fault) {
      await finished(incoming.resume());
      const { status, headers, body } = fault.reply(seen);
      return void response.writeHead(status, headers).end(body);
    }
    if (typeof fault === 'object') await sleep(fault.delayMs);

    const reply = await this.#forward(incoming, url, seen.kind, fault);
    if (fault === 'loseReply') {
      await finished(reply.resume());
      return void response.destroy();
    }
    response.writeHead(reply.statusCode!, reply.headers);
    if (fault === 'cutShort' || fault === 'stall') {
      const body = Buffer.concat((await reply.toArray()) as Buffer[]);
      response.write(body.subarray(0, body.length >> 1), () => fault === 'cutShort' && response.destroy());
    } else if (fault === 'flipDownload') await pipeline(reply, flipping(reply), response);
    else await pipeline(reply, response);
  }

  async #forward(
    incoming: IncomingMessage,
    url: URL,
    kind: RequestKind,
    fault?: Fault,
  ): Promise<IncomingMessage> {
    let { url: path, headers } = incoming;
    const pageParameter = kind === 'list' ? 'max-keys' : kind === 'listUploads' ? 'max-uploads' : undefined;
    const isPaged = pageParameter && this.pageSize !== undefined;
    if (isPaged) url.searchParams.set(pageParameter, String(this.pageSize));
    if (isPaged || fault === 'ignoreRange') ({ path, headers } = await signedAgain(this.#store, url));
    const outgoing = request(this.#store.endpoint, {
      method: incoming.method,
      path,
      headers,
      agent: this.#agent,
    });
    const sending =
      fault === 'flipUpload'
        ? pipeline(incoming, flipping(incoming), outgoing)
        : pipeline(incoming, outgoing);
    // A server that refuses a request may answer before it has read the body.
    sending.catch(() => undefined);
    const [reply] = (await once(outgoing, 'response')) as [IncomingMessage];
    return reply;
  }
}

function kindOf(method: string, query: URLSearchParams): RequestKind {
  if (method === 'HEAD') return 'head';
  if (query.has('uploadId')) return method === 'PUT' ? 'part' : method === 'POST' ? 'complete' : 'abort';
  if (query.has('uploads')) return method === 'POST' ? 'begin' : 'listUploads';
  if (query.has('list-type')) return 'list';
  return method === 'GET' ? 'get' : method === 'PUT' ? 'put' : 'remove';
}

/** Changes one bit in the middle of a body. */
function flipping({ headers }: IncomingMessage): (body: AsyncIterable<Buffer>) => AsyncIterable<Buffer> {
  return async function* (body) {
    let ahead = Number(headers['content-length'] ?? 0) >> 1;
    for await (const piece of body) {
      if (ahead >= 0 && ahead < piece.length) piece[ahead]! ^= 1;
      ahead -= piece.length;
      yield piece;
    }
  };
}

/** A signature covers the query and the range, so a GET that the proxy changes needs a new one. */
async function signedAgain(
  { client }: S3Server,
  url: URL,
): Promise<{ path: string; headers: IncomingHttpHeaders }> {
  const { protocol, hostname, host, pathname, searchParams } = url;
  const signer = await client.config.signer();
  const query = Object.fromEntries(searchParams);
  const { headers } = await signer.sign({
    method: 'GET',
    protocol,
    hostname,
    path: pathname,
    query,
    headers: { host },
  });
  return { path: `${pathname}?${searchParams.toString().replaceAll('+', '%20')}`, headers };
}
