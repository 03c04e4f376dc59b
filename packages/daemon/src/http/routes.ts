import type { FastifyInstance } from 'fastify';
import type { Registry } from 'prom-client';
import type { Daemon } from '#common/daemon';
import { ShoalError } from '#common/errors';
import type { Keyring } from '#common/security/keyring';
import type { Settings } from '#common/settings/keys';
import { adoptSessionCookie } from '../sign-in/session-cookie.ts';
import { type Caller, identify } from './callers.ts';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** It needs no token. */
    open?: boolean;
    /** It passes the token on to the leader, which refuses one that is revoked. */
    callsLeader?: boolean;
  }
  interface FastifyRequest {
    /** An open route has none. */
    caller?: Caller;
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
  // A caller with no token is refused before its body is read.
  app.addHook('onRequest', async (request) => {
    adoptSessionCookie(request, settings);
    if (!request.routeOptions.config.open) request.caller = await identify(request, daemon, keyring);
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
    await addMasterRoutes(app, { callsAs, address: daemon.address, settings, keyring, signal });
  }
  const schema = {
    summary: "This daemon's own state, which it gives even with no leader",
    operationId: 'getStatus',
  };
  app.get('/api/v1/status', { schema }, (request) => {
    const { user, admin } = request.caller!;
    if (!admin && !callsAs)
      throw new ShoalError('PERMISSION_DENIED', `a worker's status needs a token from "shoal token --admin"`);
    return daemon.status(admin ? undefined : user);
  });
}
