import type { TokenHolder } from '#common/protocol/messages';
import { unverifiedClaims } from '#common/security/foreign-token';
import { type Keyring, unauthenticated, type Verified } from '#common/security/keyring';
import type { Settings } from '#common/settings/keys';
import { type Revocations, tokenIdOf } from '../../state/revocations.ts';
import type { Issuer } from './issuer.ts';
import { roleOf } from './roles.ts';

export interface Holder extends TokenHolder {
  /** Only a token from a sign-in has this. */
  readonly begunMs?: number;
}

interface TokenParts {
  readonly settings: Settings;
  readonly keyring: Keyring;
  readonly issuers: readonly Issuer[];
  readonly revocations: Revocations;
}

/** Says whom a token stands for, whether `shoal token`, a sign-in or an identity provider made it. */
export class Tokens {
  readonly #parts: TokenParts;

  constructor(parts: TokenParts) {
    this.#parts = parts;
  }

  /** Gives undefined for a daemon's ticket. */
  async holderOf(token: string): Promise<Holder | undefined> {
    const holder = await this.read(token);
    if (!holder) return undefined;
    const { tokenId, account, begunMs } = holder;
    const entry = this.#parts.revocations.covering(tokenId, begunMs ? { account, begunMs } : undefined);
    if (!entry) return holder;
    const what = begunMs ? 'the session was ended' : 'the token was revoked';
    throw unauthenticated(`${what} at ${new Date(entry.revokedMs).toISOString()}`);
  }

  /** Checks all but whether it is revoked. */
  async read(token: string): Promise<Holder | undefined> {
    const { keyring, issuers, settings } = this.#parts;
    const { iss, aud } = unverifiedClaims(token);
    const tokenId = tokenIdOf(token);
    if (iss === undefined) {
      const claims = keyring.verify(token, 'user', 'session', 'ticket');
      return claims.kind === 'ticket' ? undefined : ownHolder(claims, tokenId);
    }
    const named = issuers.filter(({ options }) => options.url === iss);
    const issuer = named.find(({ options }) => [aud].flat().includes(options.audience)) ?? named.at(-1);
    if (!issuer)
      throw unauthenticated(`the token's issuer, ${JSON.stringify(iss).slice(0, 200)}, is not trusted here`);
    const claims = await issuer.verify(token);
    return { ...roleOf(issuer.accountIn(claims), settings), tokenId, expiresMs: expiryOf(claims) };
  }
}

function ownHolder(claims: Verified<'user' | 'session'>, tokenId: string): Holder {
  const { user, admin } = claims;
  const session = claims.kind === 'session' && { account: claims.account, begunMs: claims.begunMs };
  return { account: user, user, admin, tokenId, expiresMs: expiryOf(claims), ...session };
}

/** The latest time that a `Date` can hold. */
const NEVER_MS = 8.64e15;

function expiryOf({ exp = Infinity }: { exp?: number }): number {
  return Math.min(Math.ceil(exp * 1000), NEVER_MS);
}
