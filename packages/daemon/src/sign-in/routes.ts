import type { FastifyInstance, FastifyReply, FastifyRequest, RouteShorthandOptions } from 'fastify';
import type { Daemon } from '#common/daemon';
import { hasCode, ShoalError } from '#common/errors';
import type { SignInReply, SignInRequestInit } from '#common/protocol/messages';
import { unauthenticated } from '#common/security/keyring';
import type { Settings } from '#common/settings/keys';
import { bearerOf } from '../http/bearer.ts';
import { ERROR_SCHEMA, referTo } from '../http/openapi.ts';
import { object, TEXT } from '../http/operation.ts';
import { setSessionCookie } from './session-cookie.ts';

const FLAG = { type: 'boolean' };
const PROOF = {
  ...object({ ldap: object({ name: TEXT, password: TEXT }), oidc: object({ flow: TEXT, query: TEXT }) }, []),
  description: 'With neither, the caller signs in with Kerberos, by "Authorization: Negotiate"',
  maxProperties: 1,
};

interface SignInParts {
  readonly callsAs: NonNullable<Daemon['callsAs']>;
  readonly settings: Settings;
}

/** Any master takes a sign-in, and the leader decides it. */
export function addSignIn(app: FastifyInstance, { callsAs, settings }: SignInParts): void {
  const methods = {
    oidc: settings['auth.oidc.client.id'] !== undefined,
    ldap: settings['auth.ldap.url'] !== undefined,
    kerberos: settings['auth.kerberos.keytab'] !== undefined,
  };
  const described = (
    operationId: string,
    summary: string,
    answer: object,
    body?: object,
  ): RouteShorthandOptions => ({
    config: { open: operationId !== 'signOut' },
    schema: {
      operationId,
      summary,
      tags: ['session'],
      ...(body && { body }),
      response: { 200: { description: summary, ...answer }, default: ERROR_SCHEMA },
    },
    preValidation(request, reply, done) {
      reply.header('cache-control', 'no-store');
      request.body ??= {};
      done();
    },
  });
  const signIn = async (request: FastifyRequest, reply: FastifyReply): Promise<SignInReply> => {
    const proof = request.body as SignInRequestInit;
    const kerberos = /^Negotiate +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
    const hasProof = Boolean(proof.ldap ?? proof.oidc);
    if (!hasProof && !kerberos && methods.kerberos) {
      reply.header('www-authenticate', 'Negotiate');
      throw unauthenticated(
        'no Kerberos ticket came: run kinit, and let the client negotiate with this host',
      );
    }
    return callsAs(undefined)
      .call('SignIn', hasProof ? proof : { kerberos })
      .catch((error: unknown) => {
        const isLimit = error instanceof ShoalError && hasCode(error, 'LIMIT_EXCEEDED');
        throw isLimit ? Object.assign(error, { statusCode: 429 }) : error;
      });
  };

  const ways = object({ oidc: FLAG, ldap: FLAG, kerberos: FLAG });
  app.get('/api/v1/sign-in', described('getSignInMethods', 'The ways to sign in', ways), () => methods);
  app.post(
    '/api/v1/sign-in/oidc',
    described('beginOidc', "Begin a browser's sign-in with OpenID Connect", referTo(app, 'OidcBeginning')),
    () => callsAs(undefined).call('BeginOidc', {}),
  );
  app.post(
    '/api/v1/sign-in/token',
    described('signInForToken', 'Sign in, and get a bearer token', referTo(app, 'SignInReply'), PROOF),
    signIn,
  );
  app.post(
    '/api/v1/session',
    described('signIn', 'Sign in, and get a cookie', referTo(app, 'TokenHolder'), PROOF),
    async (request, reply) => {
      const { token, holder } = await signIn(request, reply);
      setSessionCookie(reply, settings, token, holder!.expiresMs);
      return holder;
    },
  );
  app.delete(
    '/api/v1/session',
    described('signOut', 'End the session on every master', object({})),
    async (request, reply) => {
      await callsAs(bearerOf(request)).call('SignOut', {});
      setSessionCookie(reply, settings);
      return {};
    },
  );
}
