import { createHash } from 'node:crypto';
import { ShoalError } from '#common/errors';
import { encode, type Revocation } from '#common/protocol/messages';
import type { Change } from '../store/key-value-store.ts';
import { keys } from './keys.ts';

/** An identity provider's token is accepted for this long past its expiry. */
export const CLOCK_SKEW_MS = 30_000;
/** Admins' revocations and sign-outs each have this many, so that the one cannot crowd out the other. */
const MAX_ENTRIES = 50_000;
/** Past this, one entry ends all of an account's sessions, so that nobody can fill the list alone. */
const SIGN_OUTS_PER_ACCOUNT = 20;

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}

/** The signature is left out, since one can be rewritten so that it still holds. */
export function tokenIdOf(token: string): string {
  return digest(token.slice(0, token.lastIndexOf('.')));
}

const idOfAllSessions = (account: string): string => digest(`sessions of ${account}`);
const isSignOut = ({ account, revokedBy }: Revocation): boolean => account === revokedBy;

/** The tokens that were withdrawn before their time. */
export class Revocations {
  readonly #entries = new Map<string, Revocation>();
  readonly #emit: (change: Change) => void;

  constructor(emit: (change: Change) => void) {
    this.#emit = emit;
  }

  current(nowMs: number): Revocation[] {
    return [...this.#entries.values()].filter(({ expiresMs }) => expiresMs + CLOCK_SKEW_MS > nowMs);
  }

  /** `session` is given for a token from a sign-in. */
  covering(tokenId: string, session?: { account: string; begunMs: number }): Revocation | undefined {
    const all = session && this.#entries.get(idOfAllSessions(session.account));
    return all && session.begunMs <= all.revokedMs ? all : this.#entries.get(tokenId);
  }

  restore(entry: Revocation): void {
    this.#entries.set(entry.tokenId, entry);
  }

  /** Expired entries leave here, which is the only place where the list grows. */
  add(entry: Revocation): void {
    let alike = 0;
    for (const old of this.#entries.values()) {
      if (old.expiresMs + CLOCK_SKEW_MS <= entry.revokedMs) this.#remove(old);
      else if (isSignOut(old) === isSignOut(entry)) alike++;
    }
    if (alike >= MAX_ENTRIES && !this.#entries.has(entry.tokenId))
      throw new ShoalError('LIMIT_EXCEEDED', `${MAX_ENTRIES} tokens are revoked already: change the secret`);
    this.restore(entry);
    this.#emit({ key: keys.revocation(entry.tokenId), value: encode('Revocation', entry) });
  }

  /** No session that has begun by now lasts beyond `lastExpiryMs`. */
  signOut(entry: Revocation, lastExpiryMs: number): void {
    const own = this.current(entry.revokedMs).filter(
      (old) => old.account === entry.account && isSignOut(old),
    );
    if (own.length < SIGN_OUTS_PER_ACCOUNT) return this.add(entry);
    const tokenId = idOfAllSessions(entry.account);
    // An earlier leader may have given longer sessions, or had a clock that was ahead.
    const expiresMs = Math.max(lastExpiryMs, ...own.map((old) => old.expiresMs));
    const revokedMs = Math.max(entry.revokedMs, ...own.map((old) => old.revokedMs));
    this.add({ ...entry, tokenId, expiresMs, revokedMs, allSessions: true });
  }

  #remove({ tokenId }: Revocation): void {
    this.#entries.delete(tokenId);
    this.#emit({ key: keys.revocation(tokenId) });
  }
}
