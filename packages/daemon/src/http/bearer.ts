import type { FastifyRequest } from 'fastify';
import { bearerIn } from '#common/security/keyring';

/** A browser cannot set a WebSocket's headers, so it offers its token as the subprotocol `bearer.TOKEN`. */
export function bearerOf({ headers }: FastifyRequest): string | undefined {
  return (
    bearerIn(headers.authorization) ??
    /(?:^|[ ,])bearer\.([^ ,]+)/.exec(headers['sec-websocket-protocol'] ?? '')?.[1]
  );
}
