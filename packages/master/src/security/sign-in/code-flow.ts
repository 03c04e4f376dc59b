import * as client from 'openid-client';
import { messageOf, ShoalError } from '#common/errors';
import type { OidcAnswer, OidcBeginning } from '#common/protocol/messages';
import { type Keyring, unauthenticated } from '#common/security/keyring';
import type { Issuer } from './issuer.ts';
import type { Account } from './roles.ts';

const FLOW_MS = 10 * 60_000;
const REDISCOVER_MS = 10_000;

export interface CodeFlowOptions {
  readonly issuer: Issuer;
  readonly keyring: Keyring;
  readonly clientId: string;
  readonly secret: () => string | undefined;
  readonly scopes: readonly string[];
  readonly redirectUri: string;
}

/** The authorization code flow with PKCE. The browser holds its state, signed, so any leader can finish it. */
export class CodeFlow {
  readonly #options: CodeFlowOptions;
  #discovery: { readonly at: number; readonly found: Promise<client.Configuration> } | undefined;

  constructor(options: CodeFlowOptions) {
    this.#options = options;
  }

  async begin(): Promise<OidcBeginning> {
    const { keyring, scopes, redirectUri } = this.#options;
    const [state, nonce, verifier] = [
      client.randomState(),
      client.randomNonce(),
      client.randomPKCECodeVerifier(),
    ];
    const url = client.buildAuthorizationUrl(await this.#configuration(), {
      redirect_uri: redirectUri,
      scope: [...new Set(['openid', ...scopes])].join(' '),
      state,
      nonce,
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    });
    return { url: url.href, flow: keyring.sign({ kind: 'flow', state, nonce, verifier }, FLOW_MS) };
  }

  async finish({ flow, query }: OidcAnswer): Promise<Account> {
    const { keyring, issuer, clientId, redirectUri } = this.#options;
    const { state, nonce, verifier } = keyring.verify(flow, 'flow');
    const configuration = await this.#configuration();
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    const answer = Object.assign(new URL(redirectUri), { search: query });
    const tokens = await client.authorizationCodeGrant(configuration, answer, checks).catch(refuse);
    const claims = await issuer.verify(tokens.id_token!, clientId);
    const { userClaim, groupsOf } = issuer.options;
    const isComplete = claims[userClaim] !== undefined && groupsOf(claims) !== undefined;
    if (isComplete || !configuration.serverMetadata().userinfo_endpoint) return issuer.accountIn(claims);
    // Many providers leave a person's details out of the ID token.
    const details = await client.fetchUserInfo(configuration, tokens.access_token, claims.sub!).catch(refuse);
    return issuer.accountIn({ ...details, ...claims });
  }

  /** It is fetched often, so that a person hears from Shoal of a provider that is down, and not from the browser. */
  #configuration(): Promise<client.Configuration> {
    if (this.#discovery && performance.now() - this.#discovery.at < REDISCOVER_MS)
      return this.#discovery.found;
    const { issuer, clientId } = this.#options;
    const { url, fetch } = issuer.options;
    const secret = this.#options.secret();
    const authenticate: client.ClientAuth = (server, ...rest) => {
      if (secret === undefined) return client.None()(server, ...rest);
      const posts = server.token_endpoint_auth_methods_supported?.includes('client_secret_basic') === false;
      return (posts ? client.ClientSecretPost : client.ClientSecretBasic)(secret)(server, ...rest);
    };
    const found = client
      .discovery(new URL(url), clientId, undefined, authenticate, {
        [client.customFetch]: fetch,
        // eslint-disable-next-line @typescript-eslint/no-deprecated -- the setting allows HTTP only on loopback
        execute: /^http:/i.test(url) ? [client.allowInsecureRequests] : [],
      })
      .catch((error: unknown) => {
        this.#discovery = undefined;
        return refuse(error);
      });
    this.#discovery = { at: performance.now(), found };
    return found;
  }
}

function refuse(error: unknown): never {
  const { cause, error: code, error_description: description } = error as Record<string, unknown>;
  for (const one of [error, cause]) if (one instanceof ShoalError) throw one;
  const given = [code, description].filter((one) => typeof one === 'string').join(': ');
  const reason = given || messageOf(cause instanceof Error ? cause : error);
  throw unauthenticated(`the sign-in at the identity provider failed: ${reason.slice(0, 300)}`);
}
