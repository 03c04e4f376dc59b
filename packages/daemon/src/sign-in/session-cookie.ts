import { parse, serialize } from 'cookie';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Settings } from '#common/settings/keys';
import { bearerOf } from '../http/bearer.ts';
import { isFromOwnPage } from '../http/browser-guard.ts';

const NAME = 'shoal-session';

/** With no `Path`, a browser keeps it for the API's folder as that browser sees it, under any proxy's prefix. */
export function setSessionCookie(reply: FastifyReply, settings: Settings, token = '', expiresMs = 0): void {
  const secure = settings['tls.enabled'] || settings['http.publicUrl']?.startsWith('https:');
  const maxAge = Math.max(0, Math.ceil((expiresMs - Date.now()) / 1000));
  reply.header('set-cookie', serialize(NAME, token, { httpOnly: true, sameSite: 'strict', secure, maxAge }));
}

/**
 * Lets the cookie stand for an `Authorization` header. A browser also sends it for the pages of a sibling host,
 * so it counts only for the console's own, and not even for those in `rss.http.cors.origins`.
 */
export function adoptSessionCookie(request: FastifyRequest, settings: Settings): void {
  const { headers } = request;
  if (!headers.cookie || bearerOf(request) || !isFromOwnPage(request, settings)) return;
  const token = parse(headers.cookie)[NAME];
  if (token && /^[\w.-]+$/.test(token)) headers.authorization = `Bearer ${token}`;
}
