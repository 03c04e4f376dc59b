import cors from '@fastify/cors';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { isLoopback } from '#common/address';
import { ShoalError } from '#common/errors';
import type { Settings } from '#common/settings/keys';

/** A request that no page made, such as a script's, counts as the console's own. */
export function isFromOwnPage({ headers, protocol }: FastifyRequest, settings: Settings): boolean {
  const { origin, 'sec-fetch-site': site = 'none' } = headers;
  if (site === 'same-origin') return true;
  if (origin === undefined) return site === 'none';
  const publicUrl = settings['http.publicUrl'];
  return origin === `${protocol}://${headers.host}` || (!!publicUrl && origin === new URL(publicUrl).origin);
}

/** Keeps a page on another site from using a daemon through the browser of someone who can reach it. */
export async function guardAgainstBrowsers(
  app: FastifyInstance,
  settings: Settings,
  bindHost: string,
): Promise<void> {
  const origins = settings['http.cors.origins'] ?? [];
  const ownNames = [
    settings['bind.host'],
    settings['advertise.host'],
    settings['http.publicUrl'] && new URL(settings['http.publicUrl']).hostname,
    ...settings['master.address'].map(({ host }) => host),
  ];
  // A site can point its own name at loopback. With a secret, it would still lack a token.
  const checksHost = isLoopback(bindHost) && !settings['auth.secret.file'];

  const problemOf = (request: FastifyRequest): string | undefined => {
    const { headers, hostname, method } = request;
    const name = hostname.toLowerCase().replace(/^\[|\]$/g, '');
    const isOwn =
      name === '' ||
      isLoopback(name) ||
      /(^|\.)localhost\.?$/.test(name) ||
      ownNames.some((own) => own?.toLowerCase() === name);
    if (checksHost && !isOwn)
      return 'this daemon has no secret, so it answers only to a loopback name or to rss.advertise.host';
    const { origin, 'sec-fetch-dest': destination } = headers;
    if (origin !== undefined && origins.includes(origin)) return undefined;
    // A link that a person follows shows the answer to that person alone.
    if (origin === undefined && method === 'GET' && destination === 'document') return undefined;
    return isFromOwnPage(request, settings)
      ? undefined
      : 'requests from other sites are refused (see rss.http.cors.origins)';
  };
  app.addHook('onRequest', (request, reply, done) => {
    reply.header('x-content-type-options', 'nosniff');
    const problem = problemOf(request);
    done(problem ? new ShoalError('PERMISSION_DENIED', problem) : undefined);
  });
  if (origins.length > 0)
    await app.register(cors, { origin: [...origins], methods: ['GET', 'PUT', 'POST', 'DELETE'] });
}
