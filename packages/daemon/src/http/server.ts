import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import rateLimit from '@fastify/rate-limit';
import { fastify, type FastifyInstance, type FastifyReply } from 'fastify';
import type { Logger } from 'pino';
import { formatAddress } from '#common/address';
import type { Daemon } from '#common/daemon';
import { type ErrorCode, hasCode, messageOf, ShoalError, toShoalError } from '#common/errors';
import { KIB } from '#common/protocol/limits';
import type { Tls } from '#common/security/tls';
import { guardAgainstBrowsers } from './browser-guard.ts';
import { addRoutes, type RouteOptions } from './routes.ts';
import { COMPILERS, describeInvalid } from './schemas.ts';

const REBIND_DELAY_MS = 1000;
const REQUEST_TIMEOUT_MS = 30_000;
const MAX_BODY_BYTES = 64 * KIB;
const MAX_CONNECTIONS = 1024;

const STATUS_OF: Partial<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: 400,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  NO_CAPACITY: 409,
  UNSUPPORTED: 501,
  LIMIT_EXCEEDED: 400,
  UNAVAILABLE: 503,
  TIMEOUT: 504,
};

export interface HttpOptions extends RouteOptions {
  readonly port: number;
  /** The setting that chose the port, for the message when it is taken. */
  readonly portKey: string;
  readonly retries: number;
  readonly log: Logger;
  readonly tls: Tls | undefined;
}

export interface HttpServer {
  readonly port: number;
  close(): Promise<void>;
}

export async function serveHttp(daemon: Daemon, options: HttpOptions): Promise<HttpServer> {
  const { port, portKey, retries, log, signal } = options;
  const app = await createApp(daemon, options);
  for (let tries = 0; ; tries++) {
    try {
      await app.listen({ host: daemon.bindHost, port });
      return { port: (app.server.address() as AddressInfo).port, close: () => app.close() };
    } catch (cause) {
      const taken = hasCode(cause, 'EADDRINUSE');
      const address = formatAddress({ host: daemon.bindHost, port });
      const reason = taken ? 'the port is already in use' : messageOf(cause);
      const message = `cannot serve HTTP on ${address} (rss.${portKey}): ${reason}`;
      if (!taken || tries === retries) throw new ShoalError('INVALID_CONFIG', message, { cause });
      log.warn(`${message}; trying again`);
    }
    await sleep(REBIND_DELAY_MS, undefined, { signal });
  }
}

async function createApp(daemon: Daemon, options: HttpOptions): Promise<FastifyInstance> {
  const { settings, tls } = options;
  const app = fastify({
    serverFactory: (handler) => createServer(handler, tls),
    forceCloseConnections: true,
    bodyLimit: MAX_BODY_BYTES,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 300 },
    schemaErrorFormatter: describeInvalid,
    schemaController: { compilersFactory: COMPILERS },
  });
  await app.register(rateLimit, { global: false });
  const max = settings['limit.http.requestsPerSecond'];
  const tooMany = `more than ${max} requests a second (rss.limit.http.requestsPerSecond)`;
  const errorResponseBuilder = (): object =>
    Object.assign(new ShoalError('LIMIT_EXCEEDED', tooMany), { statusCode: 429 });
  app.addHook('onRequest', app.rateLimit({ max, timeWindow: 1000, errorResponseBuilder }));
  await guardAgainstBrowsers(app, settings, daemon.bindHost);
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(({ method }) => {
    throw new ShoalError(
      'NOT_FOUND',
      `there is no such ${method} route: a master lists them in /api/v1/openapi.json`,
    );
  });
  // Many clients announce JSON in every request, also in one with no body.
  const parseJson = app.getDefaultJsonParser('error', 'error');
  app.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, body, done) =>
    body === '' ? done(null) : parseJson(request, body, done),
  );
  await addRoutes(app, daemon, options);
  return app;
}

/** Java's client offers HTTP/2 as an upgrade, which Node would hand to the WebSocket's listener with its body unread. */
class Request extends http.IncomingMessage {
  declare offered: boolean;

  get upgrade(): boolean {
    return this.offered && this.headers.upgrade?.toLowerCase() === 'websocket';
  }

  set upgrade(offered: boolean) {
    this.offered = offered;
  }
}

function createServer(handler: http.RequestListener, tls: Tls | undefined): http.Server {
  const options = {
    IncomingMessage: Request as typeof http.IncomingMessage,
    requestTimeout: REQUEST_TIMEOUT_MS,
    headersTimeout: REQUEST_TIMEOUT_MS / 3,
    connectionsCheckingInterval: 1000,
  };
  const server = tls
    ? tls.keepCurrent(https.createServer({ ...options, ...tls.serverOptions() }, handler))
    : http.createServer(options, handler);
  server.maxConnections = MAX_CONNECTIONS;
  return server.setTimeout(REQUEST_TIMEOUT_MS);
}

/** Fastify's own errors bring a status. */
function sendError(
  error: Error & { statusCode?: number },
  _request: unknown,
  reply: FastifyReply,
): FastifyReply {
  const own = error.statusCode === 413 ? 'LIMIT_EXCEEDED' : 'INVALID_ARGUMENT';
  const code = error instanceof ShoalError || !error.statusCode ? toShoalError(error).code : own;
  const message = error.statusCode === 413 ? `a body may have ${MAX_BODY_BYTES} bytes` : error.message;
  if (code === 'UNAUTHENTICATED' && !reply.hasHeader('www-authenticate'))
    reply.header('www-authenticate', 'Bearer');
  return reply.code(error.statusCode ?? STATUS_OF[code] ?? 500).send({ code, message });
}
