import { randomUUID } from 'node:crypto';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { pageOf } from '#common/protocol/listing';
import type { Revocation, SignInReply, SignInRequest } from '#common/protocol/messages';
import type { Keyring } from '#common/security/keyring';
import type { Settings } from '#common/settings/keys';
import { hasSignIn } from '#common/settings/sign-in-checks';
import type { Log } from '../../events.ts';
import type { Handlers } from '../../handlers.ts';
import type { Acts } from '../../history/acts.ts';
import type { Catalog } from '../../state/catalog.ts';
import type { Caller } from '../access.ts';
import type { AuditLog } from '../audit-log.ts';
import { openProviders, type Providers } from './providers.ts';
import { type Account, fullName, roleOf } from './roles.ts';
import { type Holder, Tokens } from './tokens.ts';

/** Each waits for a provider, with a connection of its own. */
const MAX_UNDER_WAY = 64;
/** `shoal token` gives no longer life than this. */
const LONGEST_LIFE_MS = 3650 * 24 * 3600_000;

export type SignInMethod =
  'BeginOidc' | 'SignIn' | 'SignOut' | 'GetHolder' | 'RevokeToken' | 'ListRevocations';

interface SignInParts {
  readonly settings: Settings;
  readonly keyring: Keyring | undefined;
  readonly catalog: Catalog;
  readonly acts: Acts;
  readonly audit: AuditLog | undefined;
  readonly log: Log;
  /** Whether every master that may lead can load a store with revocations. */
  readonly mayRecord: () => boolean;
  readonly hasOlderMaster: () => boolean;
}

/** Begins and ends sessions, and revokes tokens. Its requests hold secrets, so it writes its own audit entries. */
export class SignIn {
  /** An open cluster has none. */
  readonly tokens: Tokens | undefined;
  readonly #parts: SignInParts;
  readonly #providers: Providers;
  #underWay = 0;

  private constructor(parts: SignInParts, providers: Providers) {
    const { settings, keyring, catalog } = parts;
    this.#parts = parts;
    this.#providers = providers;
    this.tokens =
      keyring && new Tokens({ settings, keyring, revocations: catalog.revocations, ...providers });
  }

  static async open(parts: SignInParts): Promise<SignIn> {
    const { settings, keyring, log } = parts;
    return new SignIn(parts, await openProviders(settings, keyring, (message) => log.warn({}, message)));
  }

  tick(): void {
    for (const issuer of this.#providers.issuers) issuer.keepFresh();
  }

  handlers(): Pick<Handlers, SignInMethod> {
    const { revocations } = this.#parts.catalog;
    return {
      BeginOidc: () => this.#limited(() => this.#need('codeFlow', 'oidc.client.id').begin()),
      SignIn: (request) => this.#limited(() => this.#signIn(request)),
      SignOut: (_, { caller }) => this.#signOut(holderIn(caller)),
      GetHolder: (_, { caller }) => holderIn(caller) ?? { admin: true },
      RevokeToken: ({ token }, { caller }) => this.#revoke(token.trim(), caller.user),
      ListRevocations(request) {
        const all = revocations.current(Date.now()).sort((a, b) => b.revokedMs - a.revokedMs);
        const [page, total] = pageOf('Revocation', all, request);
        return { revocations: page, total };
      },
    };
  }

  async #signIn(request: SignInRequest): Promise<SignInReply> {
    const { settings, keyring, audit } = this.#parts;
    const method = (['oidc', 'ldap', 'kerberos'] as const).find((one) => request[one]);
    // What was typed for a name may be a password, so only an account that exists is recorded.
    let user = '';
    try {
      const account = await this.#prove(request, (name) => (user = fullName({ source: 'ldap', name })));
      user = fullName(account);
      const role = roleOf(account, settings);
      const claims = { kind: 'session', ...role, begunMs: Date.now(), nonce: randomUUID() } as const;
      const token = keyring!.sign(claims, settings['auth.session.ttl']);
      const holder = (await this.tokens!.read(token))!;
      const { tokenId, expiresMs, admin } = holder;
      const granted = { method, tenant: role.user, admin, tokenId, expiresMs };
      audit?.({ user, action: 'SignIn', request: granted, outcome: 'allowed' });
      return { token, holder };
    } catch (error) {
      audit?.({ user, action: 'SignIn', request: { method }, outcome: 'refused', reason: messageOf(error) });
      throw error;
    }
  }

  #prove({ oidc, ldap, kerberos }: SignInRequest, found: (name: string) => void): Promise<Account> {
    if (oidc) return this.#need('codeFlow', 'oidc.client.id').finish(oidc);
    if (ldap) return this.#need('directory', 'ldap.url').authenticate(ldap.name, ldap.password, found);
    if (kerberos) return this.#need('spnego', 'kerberos.keytab')(kerberos);
    throw new ShoalError('UNSUPPORTED', 'a sign-in needs one of oidc, ldap and kerberos');
  }

  #signOut(holder: Holder | undefined): object {
    if (!holder?.begunMs)
      throw new ShoalError('UNSUPPORTED', 'this token is not from a sign-in: an admin can revoke it');
    const { settings, catalog } = this.#parts;
    const entry = this.#record('SignOut', holder, holder.account);
    const lastExpiryMs = Math.max(holder.expiresMs, entry.revokedMs + settings['auth.session.ttl']);
    catalog.revocations.signOut(
      { ...entry, revokedMs: Math.max(entry.revokedMs, holder.begunMs) },
      lastExpiryMs,
    );
    return {};
  }

  async #revoke(token: string, admin: string): Promise<Revocation> {
    const { settings, catalog, mayRecord } = this.#parts;
    if (!this.tokens) throw new ShoalError('UNSUPPORTED', 'this cluster has no secret, and takes no tokens');
    // All masters get sign-in's settings, with which an older one does not start, so one that is down returns upgraded.
    if (!mayRecord() && !hasSignIn(settings))
      throw new ShoalError('CONFLICT', 'the first revocation needs every master to be up and upgraded');
    const target = /^[\da-f]{32}$/.test(token)
      ? { tokenId: token, account: '', expiresMs: Date.now() + LONGEST_LIFE_MS }
      : await this.tokens.read(token).catch((error: unknown) => {
          // The caller's own token is good, and must not seem to be the one that is refused.
          if (!hasCode(error, 'UNAUTHENTICATED', 'PERMISSION_DENIED')) throw error;
          throw new ShoalError('NOT_FOUND', `there is nothing to revoke: ${messageOf(error)}`);
        });
    if (!target) throw new ShoalError('UNSUPPORTED', "a daemon's ticket ends only with the secret");
    const entry = this.#record('RevokeToken', target, admin);
    catalog.revocations.add(entry);
    this.#parts.acts.begin(admin, 'RevokeToken', { id: entry.tokenId, account: entry.account })();
    return entry;
  }

  /** Audits a revocation, readies the store for it, and gives its entry. */
  #record(
    action: string,
    target: Pick<Holder, 'tokenId' | 'account' | 'expiresMs'>,
    user: string,
  ): Revocation {
    const { tokenId, account, expiresMs } = target;
    const { audit, catalog, mayRecord, hasOlderMaster } = this.#parts;
    // It would refuse the store, and so could never take over.
    if (!mayRecord() && hasOlderMaster())
      throw new ShoalError(
        'CONFLICT',
        'a master is still of an older release: try again once it is upgraded',
      );
    audit?.({ user, action, request: { tokenId, account }, outcome: 'allowed' });
    catalog.raiseFormat();
    return { tokenId, account, expiresMs, revokedMs: Date.now(), revokedBy: user, allSessions: false };
  }

  #need<Name extends keyof Providers>(name: Name, key: string): NonNullable<Providers[Name]> {
    const provider = this.#providers[name];
    if (provider) return provider;
    throw new ShoalError('UNSUPPORTED', `this way to sign in is off: the master has no rss.auth.${key}`);
  }

  async #limited<T>(step: () => Promise<T>): Promise<T> {
    if (this.#underWay >= MAX_UNDER_WAY)
      throw new ShoalError('UNAVAILABLE', `${MAX_UNDER_WAY} sign-ins are under way`);
    this.#underWay++;
    try {
      return await step();
    } finally {
      this.#underWay--;
    }
  }
}

function holderIn(caller: Caller): Holder | undefined {
  return caller.kind === 'user' ? caller.holder : undefined;
}
