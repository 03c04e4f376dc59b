import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Registry } from 'prom-client';
import type { Daemon } from '#common/daemon';
import { ShoalError } from '#common/errors';
import { type Keyring, unauthenticated } from '#common/security/keyring';
import type { Settings } from '#common/settings/keys';
import { bearerOf } from './bearer.ts';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** It needs no token. */
    open?: boolean;
  }
}

export interface RouteOptions {
  readonly settings: Settings;
  readonly keyring: Keyring | undefined;
  /** The registry is undefined when metrics are off. */
  readonly registry: Registry | undefined;
  /** The signal is aborted once the daemon is stopping. */
  readonly signal: AbortSignal;
}

export async function addRoutes(app: FastifyInstance, daemon: Daemon, options: RouteOptions): Promise<void> {
  const { settings, keyring, registry, signal } = options;
  const callerOf = (request: FastifyRequest): { user: string; admin: boolean } => {
    if (!keyring) return { user: '', admin: true };
    const token = bearerOf(request);
    if (token) return keyring.verify(token, 'user');
    throw unauthenticated('this needs "Authorization: Bearer TOKEN", with a token from "shoal token"');
  };
  // A caller with no token is refused before its body is read.
  app.addHook('onRequest', (request, _reply, done) => {
    if (!request.routeOptions.config.open) callerOf(request);
    done();
  });

  const health = { config: { open: settings['http.health.open'] } };
  app.get('/healthz', health, () => 'ok\n');
  app.get('/readyz', health, (_request, reply) => {
    const reason = signal.aborted ? 'stopping' : daemon.notReady();
    return reply.code(reason === undefined ? 200 : 503).send(`${reason ?? 'ok'}\n`);
  });
  for (const path of ['/metrics', '/metrics/prometheus']) {
    app.get(path, { config: { open: settings['http.metrics.open'] } }, async (_request, reply) => {
      if (!registry) return reply.code(404).send('metrics are off: rss.metrics.system.enable is false\n');
      return reply.type(registry.contentType).send(await registry.metrics());
    });
  }

  const { callsAs } = daemon;
  if (callsAs) {
    const { addMasterRoutes } = await import('./master-routes.ts');
    await addMasterRoutes(app, { callsAs, address: daemon.address, settings, signal });
  }
  const schema = {
    summary: "This daemon's own state, which it gives even with no leader",
    operationId: 'getStatus',
  };
  app.get('/api/v1/status', { schema }, (request) => {
    const { user, admin } = callerOf(request);
    if (!admin && !callsAs)
      throw new ShoalError('PERMISSION_DENIED', `a worker's status needs a token from "shoal token --admin"`);
    return daemon.status(admin ? undefined : user);
  });
}
