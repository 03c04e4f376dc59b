import { createHash, generateKeyPairSync, type KeyObject, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { type JWTPayload, SignJWT } from 'jose';
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';
import type { Authority } from './credentials.ts';
import { fileWith } from './sign-in.ts';

export const CLIENT = { id: 'console', secret: 'the secret of the console' };
const GROUPS: Record<string, string[]> = { olga: ['operators'], alice: ['analysts'] };

interface ProviderOptions {
  readonly redirectUri?: string;
  /** With one, it serves HTTPS. */
  readonly authority?: Authority;
}

/** A real OpenID provider on loopback. Its page signs in whoever types a name. */
export class OpenIdProvider {
  url = '';
  /** Like Kubernetes, it then shows its documents only to the holder of this token. */
  guard: string | undefined;
  readonly #server: http.Server;
  readonly #options: ProviderOptions;
  #key!: { kid: string; key: KeyObject };
  #provider!: Provider;

  private constructor(options: ProviderOptions) {
    this.#options = options;
    const files = options.authority?.issue('provider');
    const serve: http.RequestListener = (request, response) => void this.#serve(request, response);
    this.#server = files
      ? https.createServer(
          { cert: readFileSync(files['tls.cert.file']), key: readFileSync(files['tls.key.file']) },
          serve,
        )
      : http.createServer(serve);
  }

  static async start(options: ProviderOptions = {}): Promise<OpenIdProvider> {
    const provider = new OpenIdProvider(options);
    await provider.listen();
    provider.rotateKey();
    onTestFinished(() => provider.stop());
    return provider;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(this.url ? Number(new URL(this.url).port) : 0, '127.0.0.1'), 'listening');
    const { port } = this.#server.address() as AddressInfo;
    this.url = `${this.#options.authority ? 'https' : 'http'}://127.0.0.1:${port}`;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  /** The old key is no longer published. */
  rotateKey(): void {
    const key = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
    this.#key = { kid: randomUUID(), key };
    const redirect_uris = [this.#options.redirectUri ?? 'http://127.0.0.1/'];
    this.#provider = new Provider(this.url, {
      jwks: { keys: [{ ...key.export({ format: 'jwk' }), kid: this.#key.kid }] },
      clients: [
        {
          client_id: CLIENT.id,
          client_secret: CLIENT.secret,
          redirect_uris,
          id_token_signed_response_alg: 'ES256',
        },
      ],
      cookies: { keys: [createHash('sha256').update(this.url).digest('hex')] },
      pkce: { required: () => true },
      claims: { profile: ['groups'] },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      // Its own pages would load fonts from the internet.
      features: { devInteractions: { enabled: false } },
      renderError: (context, { error }) => void (context.body = error),
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: GROUPS[sub] ?? [] }) }),
    });
  }

  /** A bearer token signed with its key, in which the test chooses the claims. */
  token(sub: string, claims: JWTPayload = {}): Promise<string> {
    const usual = { iss: this.url, aud: 'shoal', exp: Date.now() / 1000 + 600, groups: GROUPS[sub] };
    return new SignJWT({ ...usual, sub, ...claims })
      .setProtectedHeader({ alg: 'ES256', kid: this.#key.kid })
      .sign(this.#key.key);
  }

  /** Follows an authorization URL as a browser would, and gives the query with which it is sent back. */
  async visit(url: string, name: string): Promise<string> {
    const cookies: string[] = [];
    let next = new URL(url);
    while (next.origin === this.url) {
      if (next.pathname.startsWith('/interaction/')) next.searchParams.set('name', name);
      const { headers } = await fetch(next, { redirect: 'manual', headers: { cookie: cookies.join('; ') } });
      cookies.push(...headers.getSetCookie().map((line) => line.split(';')[0]!));
      if (!headers.has('location')) throw new Error(`the provider stopped at ${next.pathname}`);
      next = new URL(headers.get('location')!, next);
    }
    return next.search;
  }

  async #serve(request: http.IncomingMessage, response: http.ServerResponse): Promise<unknown> {
    if (this.guard && request.headers.authorization !== `Bearer ${this.guard}`)
      return response.writeHead(401).end();
    const { pathname, searchParams } = new URL(request.url!, this.url);
    if (!pathname.startsWith('/interaction/')) return this.#provider.callback()(request, response);
    const accountId = searchParams.get('name');
    if (!accountId)
      return response
        .setHeader('content-type', 'text/html')
        .end('<form><label>Account <input name="name"></label></form>');
    const grant = new this.#provider.Grant({ accountId, clientId: CLIENT.id });
    grant.addOIDCScope('openid profile email');
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return this.#provider.interactionFinished(request, response, result);
  }
}

export function oidcConfig(provider: OpenIdProvider, publicUrl: string): Record<string, string> {
  return {
    'http.publicUrl': publicUrl,
    'auth.oidc.issuer': provider.url,
    'auth.oidc.audience': 'shoal',
    'auth.oidc.client.id': CLIENT.id,
    'auth.oidc.client.secret.file': fileWith(`${CLIENT.secret}\n`),
  };
}
