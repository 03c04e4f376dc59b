import { setTimeout as sleep } from 'node:timers/promises';
import { createLocalJWKSet, errors, type JSONWebKeySet, type JWTPayload, jwtVerify } from 'jose';
import { messageOf, ShoalError } from '#common/errors';
import { ignore } from '#common/runtime/waiting';
import { unauthenticated } from '#common/security/keyring';
import { CLOCK_SKEW_MS } from '../../state/revocations.ts';
import type { ProviderFetch } from './provider-fetch.ts';
import type { Account } from './roles.ts';

/** None has a shared key, so nobody can sign with what the issuer publishes. */
const ALGORITHMS = ['RS', 'PS', 'ES']
  .flatMap((family) => [256, 384, 512].map((bits) => `${family}${bits}`))
  .concat('EdDSA', 'Ed25519');
const REFRESH_MS = 60_000;
/** Tokens with unknown keys make no more requests to the issuer than one in this time. */
const COOLDOWN_MS = 1000;

export interface IssuerOptions {
  readonly source: 'oidc' | 'jobs';
  readonly url: string;
  readonly audience: string | undefined;
  readonly keysUrl?: string | undefined;
  readonly userClaim: string;
  readonly groupsOf: (claims: JWTPayload) => unknown;
  readonly fetch: ProviderFetch;
  /** Gives the token that the issuer wants to see before it shows its keys. */
  readonly token?: () => string | undefined;
  readonly warn: (message: string) => void;
}

/** Checks one issuer's tokens. While the issuer is down, the keys that it last published stay in use. */
export class Issuer {
  readonly options: IssuerOptions;
  #keys: ReturnType<typeof createLocalJWKSet> | undefined;
  #trouble: ShoalError | undefined;
  #fetching = Promise.resolve();
  /** It is infinite during a fetch, which callers then share. */
  #fetchedAt = -Infinity;

  constructor(options: IssuerOptions) {
    this.options = options;
  }

  /** Fetches the keys in the background, if they are old. */
  keepFresh(): void {
    this.#refresh(REFRESH_MS).catch(ignore);
  }

  async verify(token: string, audience = this.options.audience): Promise<JWTPayload> {
    const { source, url } = this.options;
    if (audience === undefined)
      throw unauthenticated(`bearer tokens from ${url} need rss.auth.${source}.audience on the masters`);
    const check = async (): Promise<JWTPayload> => {
      if (!this.#keys) throw new errors.JWKSNoMatchingKey();
      const rules = { algorithms: ALGORITHMS, requiredClaims: ['exp'], clockTolerance: CLOCK_SKEW_MS / 1000 };
      return (await jwtVerify(token, this.#keys, { ...rules, issuer: url, audience })).payload;
    };
    try {
      return await check().catch(async (error: unknown) => {
        if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
        await this.#awaitNewKeys();
        return check();
      });
    } catch (error) {
      throw error instanceof ShoalError ? error : unauthenticated(this.#explain(error, audience));
    }
  }

  accountIn(claims: JWTPayload): Account {
    const { source, userClaim, groupsOf } = this.options;
    const name = claims[userClaim];
    if (typeof name !== 'string' || name === '')
      throw unauthenticated(`the token has no ${JSON.stringify(userClaim)} claim to name its account`);
    if (userClaim === 'email' && String(claims.email_verified) === 'false')
      throw unauthenticated("the provider has not verified the account's email address");
    return { source, name, groups: [groupsOf(claims)].flat().filter((one) => typeof one === 'string') };
  }

  #explain(error: unknown, audience: string): string {
    if (error instanceof errors.JWTExpired)
      return `the token expired at ${new Date(error.payload.exp! * 1000).toISOString()}`;
    if (error instanceof errors.JWTClaimValidationFailed && error.claim === 'aud')
      return `the token is not for the audience ${JSON.stringify(audience)}`;
    if (error instanceof errors.JWKSNoMatchingKey)
      return `the token was not signed with a key that ${this.options.url} publishes`;
    return `the token is refused: ${messageOf(error)}`;
  }

  async #awaitNewKeys(): Promise<void> {
    // An issuer that is down is not waited for, so the caller hears the cause before its own deadline.
    if (this.#trouble) {
      this.#refresh(COOLDOWN_MS).catch(ignore);
      throw this.#trouble;
    }
    // A fetch that has just ended may have missed a new key, so this waits for the next.
    const restMs = this.#fetchedAt + COOLDOWN_MS - performance.now();
    if (restMs > 0 && restMs !== Infinity) await sleep(restMs + 2);
    await this.#refresh(COOLDOWN_MS);
  }

  /** Gives the outcome of a fetch that ended no longer ago than this. */
  #refresh(maxAgeMs: number): Promise<void> {
    if (performance.now() - this.#fetchedAt < maxAgeMs) return this.#fetching;
    this.#fetchedAt = Infinity;
    this.#fetching = this.#fetchKeys()
      .catch((cause: unknown) => {
        const what = `the keys of ${this.options.url} cannot be fetched: ${messageOf(cause)}`;
        if (what !== this.#trouble?.message) this.options.warn(what);
        // A job that is about to join waits for an issuer that is away, as it does for a master.
        throw (this.#trouble = new ShoalError('UNAVAILABLE', what));
      })
      .finally(() => (this.#fetchedAt = performance.now()));
    return this.#fetching;
  }

  async #fetchKeys(): Promise<void> {
    const { url, keysUrl } = this.options;
    const discover = async (): Promise<string> => {
      const { issuer, jwks_uri: found } = await this.#get<{ issuer?: string; jwks_uri: string }>(
        `${url.replace(/\/$/, '')}/.well-known/openid-configuration`,
      );
      if (issuer !== url) throw new Error(`it calls itself ${JSON.stringify(issuer)}`);
      return found;
    };
    this.#keys = createLocalJWKSet(await this.#get<JSONWebKeySet>(keysUrl ?? (await discover())));
    this.#trouble = undefined;
  }

  async #get<T>(url: string): Promise<T> {
    const token = this.options.token?.();
    const response = await this.options.fetch(url, {
      headers: token ? { authorization: `Bearer ${token}` } : {},
    });
    if (response.status !== 200) throw new Error(`${url} answers with status ${response.status}`);
    return (await response.json()) as T;
  }
}
