import type { FastifyRequest } from 'fastify';
import type { Daemon } from '#common/daemon';
import { hasCode } from '#common/errors';
import { isForeign } from '#common/security/foreign-token';
import { type Keyring, unauthenticated } from '#common/security/keyring';
import { bearerOf } from './bearer.ts';

/** A probe or a scrape must not wait long for a leader. */
const ASK_LEADER_MS = 500;

export interface Caller {
  readonly user: string;
  readonly admin: boolean;
}

/**
 * Says who makes a request. Only the leader knows of revocations and providers, so a master asks it, unless the route
 * will. A daemon's own state must be readable with no leader too, and then a token from `shoal token` is enough.
 */
export async function identify(
  request: FastifyRequest,
  daemon: Daemon,
  keyring: Keyring | undefined,
): Promise<Caller> {
  if (!keyring) return { user: '', admin: true };
  const token = bearerOf(request);
  if (!token)
    throw unauthenticated('this needs "Authorization: Bearer TOKEN", with a token from "shoal token"');
  const leader = daemon.callsAs?.(token);
  if (!leader) return keyring.verify(token, 'user');
  if (isForeign(token)) return leader.call('GetHolder', {});
  const claims = keyring.verify(token, 'user', 'session');
  if (request.routeOptions.config.callsLeader) return claims;
  if (claims.kind === 'session') return leader.call('GetHolder', {});
  if (daemon.notReady() !== undefined) return claims;
  return leader
    .call('GetHolder', {}, { signal: AbortSignal.timeout(ASK_LEADER_MS) })
    .catch((error: unknown) => {
      if (hasCode(error, 'UNAUTHENTICATED')) throw error;
      return claims;
    });
}
