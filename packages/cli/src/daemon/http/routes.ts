import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Registry } from 'prom-client';
import type { Daemon } from '#common/daemon';
import { ShoalError } from '#common/errors';
import type { Limits } from '#common/protocol/messages';
import { type Keyring, unauthenticated } from '#common/security/keyring';
import type { Settings } from '#common/settings/index';
import { UNLIMITED } from '#common/settings/security-keys';

export interface RouteOptions {
  readonly settings: Settings;
  readonly keyring: Keyring | undefined;
  /** Undefined when metrics are off. */
  readonly registry: Registry | undefined;
  /** Aborted once the daemon is stopping. */
  readonly signal: AbortSignal;
}

const LIMIT = { type: 'integer', minimum: 0, maximum: UNLIMITED };
const QUOTA_BODY = {
  type: 'object',
  additionalProperties: false,
  required: ['user'],
  properties: {
    user: { type: 'string' },
    application: { type: 'string' },
    reset: { type: 'boolean' },
    limits: {
      type: 'object',
      additionalProperties: false,
      properties: { bytes: LIMIT, shuffles: LIMIT, slots: LIMIT, partitionBytes: LIMIT },
    },
  },
};

function bearerOf({ headers }: FastifyRequest): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
}

export function addRoutes(app: FastifyInstance, daemon: Daemon, options: RouteOptions): void {
  const { settings, keyring, registry, signal } = options;
  const callerOf = (request: FastifyRequest): { user: string; admin: boolean } => {
    if (!keyring) return { user: '', admin: true };
    const token = bearerOf(request);
    if (token) return keyring.verify(token, 'user');
    throw unauthenticated('this needs "Authorization: Bearer TOKEN", with a token from "shoal token"');
  };

  // Every route needs a token unless it is named here, and is refused before its body is read.
  const open = [
    ...(settings['http.health.open'] ? ['/healthz', '/readyz'] : []),
    ...(settings['http.metrics.open'] ? ['/metrics', '/metrics/prometheus'] : []),
  ];
  app.addHook('onRequest', (request, _reply, done) => {
    if (!open.includes(request.routeOptions.url ?? '')) callerOf(request);
    done();
  });

  app.get('/healthz', () => 'ok\n');
  app.get('/readyz', (_request, reply) => {
    const reason = signal.aborted ? 'stopping' : daemon.notReady();
    return reply.code(reason === undefined ? 200 : 503).send(`${reason ?? 'ok'}\n`);
  });
  for (const path of ['/metrics', '/metrics/prometheus']) {
    app.get(path, async (_request, reply) => {
      if (!registry) return reply.code(404).send('metrics are off: rss.metrics.system.enable is false\n');
      return reply.type(registry.contentType).send(await registry.metrics());
    });
  }
  app.get('/api/v1/status', (request) => {
    const { user, admin } = callerOf(request);
    if (!admin && !daemon.callsAs)
      throw new ShoalError('PERMISSION_DENIED', `a worker's status needs a token from "shoal token --admin"`);
    return daemon.status(admin ? undefined : user);
  });
  if (daemon.callsAs) addMasterRoutes(app, daemon.callsAs);
}

/** The leader decides what the caller may do, and keeps the audit log. */
function addMasterRoutes(app: FastifyInstance, callsAs: NonNullable<Daemon['callsAs']>): void {
  const master = (request: FastifyRequest): ReturnType<typeof callsAs> => callsAs(bearerOf(request));
  app.get('/api/v1/applications', (request) => master(request).call('ListApplications', {}));
  app.delete<{ Params: { key: string } }>('/api/v1/applications/:key', (request) =>
    master(request).call('DeleteApplication', { application: request.params.key }),
  );
  app.get('/api/v1/quotas', (request) => master(request).call('ListQuotas', {}));
  app.put<{ Body: { user: string; application?: string; limits?: Limits; reset?: boolean } }>(
    '/api/v1/quotas',
    { schema: { body: QUOTA_BODY } },
    (request) => {
      const { reset, ...quota } = request.body;
      return master(request).call('SetQuota', { quota, reset });
    },
  );
}
