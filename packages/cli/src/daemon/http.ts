import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fastify, type FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { formatAddress } from '#common/address';
import type { Daemon } from '#common/daemon';
import { hasCode, messageOf, ShoalError } from '#common/errors';

const REBIND_DELAY_MS = 1000;
const REQUEST_TIMEOUT_MS = 30_000;

export interface HttpOptions {
  readonly port: number;
  /** The setting that chose the port, for the message when it is taken. */
  readonly portKey: string;
  readonly retries: number;
  readonly log: Logger;
  /** Undefined when metrics are off. */
  readonly registry: Registry | undefined;
  /** Aborted once the daemon is stopping. */
  readonly signal: AbortSignal;
}

export interface HttpServer {
  readonly port: number;
  close(): Promise<void>;
}

export async function serveHttp(daemon: Daemon, options: HttpOptions): Promise<HttpServer> {
  const { port, portKey, retries, log, signal } = options;
  const app = routes(daemon, options);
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

function routes(daemon: Daemon, { registry, signal }: HttpOptions): FastifyInstance {
  const app = fastify({
    forceCloseConnections: true,
    requestTimeout: REQUEST_TIMEOUT_MS,
    routerOptions: { ignoreTrailingSlash: true },
  });
  app.get('/healthz', () => 'ok\n');
  app.get('/readyz', (_request, reply) => {
    const reason = signal.aborted ? 'stopping' : daemon.notReady();
    return reply.code(reason === undefined ? 200 : 503).send(`${reason ?? 'ok'}\n`);
  });
  app.get('/api/v1/status', () => daemon.status());
  for (const path of ['/metrics', '/metrics/prometheus']) {
    app.get(path, async (_request, reply) => {
      if (!registry) return reply.code(404).send('metrics are off: rss.metrics.system.enable is false\n');
      return reply.type(registry.contentType).send(await registry.metrics());
    });
  }
  return app;
}
