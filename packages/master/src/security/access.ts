import { timingSafeEqual } from 'node:crypto';
import type { Method } from '#common/control/channel';
import { ShoalError } from '#common/errors';
import { parseId } from '#common/protocol/ids';
import type { ApplicationLease } from '#common/protocol/messages';
import type { Random } from '#common/runtime/random';
import { type Keyring, unauthenticated } from '#common/security/keyring';
import type { Catalog } from '../state/catalog.ts';
import type { ApplicationState } from '../state/entities.ts';
import type { Holder, Tokens } from './sign-in/tokens.ts';

/** In an open cluster everyone is an admin with no name. */
export type Caller =
  | { readonly kind: 'user'; readonly user: string; readonly admin: boolean; readonly holder?: Holder }
  | {
      readonly kind: 'application' | 'daemon' | 'stranger';
      readonly user: string;
      readonly admin: false;
      readonly key?: string;
    };

/**
 * Who may call. `application` and `shuffle` mean the owner of the one that the request names. `observer` means an
 * admin, in a call that changes nothing and so is not audited, or that audits itself because its request holds a secret.
 */
const RULES = {
  JoinApplication: 'user',
  RenewApplication: 'application',
  GetLease: 'application',
  DeleteApplication: 'application',
  ListShuffles: 'application',
  CreateShuffle: 'application',
  OpenShuffle: 'shuffle',
  WatchShuffle: 'shuffle',
  SealShuffle: 'shuffle',
  Revive: 'shuffle',
  Commit: 'shuffle',
  CommitMany: 'shuffle',
  ReportProgress: 'shuffle',
  Verify: 'shuffle',
  SyncShuffle: 'shuffle',
  DeleteShuffle: 'shuffle',
  GetStatus: 'user',
  GetOverview: 'user',
  ListEvents: 'observer',
  ListActs: 'observer',
  ListHistory: 'user',
  GetJob: 'user',
  ListWorkers: 'user',
  ListDirectories: 'user',
  GetWorker: 'user',
  Exclude: 'admin',
  Include: 'admin',
  Decommission: 'admin',
  ForgetWorker: 'admin',
  ListApplications: 'user',
  GetApplication: 'application',
  ListShuffleStatuses: 'user',
  InspectShuffle: 'shuffle',
  ListLocations: 'shuffle',
  ListPartitions: 'shuffle',
  ListHotPartitions: 'shuffle',
  ListHeavyKeys: 'shuffle',
  ListQuotas: 'user',
  SetQuota: 'admin',
  ListSettings: 'observer',
  SetSetting: 'admin',
  ReplaceMember: 'daemon',
  BeginOidc: 'anyone',
  SignIn: 'anyone',
  SignOut: 'user',
  GetHolder: 'user',
  RevokeToken: 'observer',
  ListRevocations: 'observer',
} as const satisfies Record<Method, string>;

/** They succeed when there is nothing to delete, and an admin may make them for any tenant. */
const DELETIONS: readonly Method[] = ['DeleteApplication', 'DeleteShuffle'];
/** They show neither records nor credentials, so an admin may make them for any tenant. */
const INSPECTIONS: readonly Method[] = [
  'GetApplication',
  'InspectShuffle',
  'ListLocations',
  'ListPartitions',
  'ListHotPartitions',
];
const ANYONE: Caller = { kind: 'user', user: '', admin: true };
const CREDENTIAL = /^app\.([^.]+)\.[0-9a-f]{64}$/;
/** Long enough that work goes on while the master is away. A pass opens nothing once its application is gone. */
const PASS_MS = 24 * 3600_000;
const NEW_PASS_AFTER_MS = 3600_000;

const NEEDS_ADMIN = 'it needs a token from "shoal token --admin"';
export const NO_TOKEN =
  'this cluster needs a token: get one from "shoal token", and set RSS_TOKEN or rss.auth.token';

interface AccessParts {
  readonly catalog: Catalog;
  readonly random: Random;
  readonly keyring: Keyring | undefined;
  readonly tokens: Tokens | undefined;
}

/** Says who a caller is and what it may do, and gives applications their credentials. */
export class Access {
  readonly #parts: AccessParts;
  readonly #passes = new WeakMap<ApplicationState, { pass: string; key: string; madeAt: number }>();

  constructor(parts: AccessParts) {
    this.#parts = parts;
  }

  async identify(method: Method, credential: string | undefined): Promise<Caller> {
    const { tokens, catalog } = this.#parts;
    if (!tokens) return ANYONE;
    if (RULES[method] === 'anyone') return { kind: 'stranger', user: '', admin: false };
    if (!credential) throw unauthenticated(NO_TOKEN);
    const key = CREDENTIAL.exec(credential)?.[1];
    if (key === undefined || !parseId(key)) {
      const holder = await tokens.holderOf(credential);
      if (!holder) return { kind: 'daemon', user: '', admin: false };
      return { kind: 'user', user: holder.user, admin: holder.admin, holder };
    }
    // With no key it owns nothing, so it can only delete what is gone.
    if (!catalog.applications.has(key) && DELETIONS.includes(method))
      return { kind: 'application', user: '', admin: false };
    const { record } = catalog.application(key);
    const [given, stored] = [Buffer.from(credential), Buffer.from(record.credential)];
    if (given.length !== stored.length || !timingSafeEqual(given, stored))
      throw unauthenticated(`that is not the credential of application ${key}`);
    return { kind: 'application', user: record.user, admin: false, key };
  }

  /** Whether the call is for admins or daemons, or else the owner of what it names. */
  classify(method: Method, request: object, caller: Caller): 'ordinary' | 'privileged' | 'refused' {
    const rule = 'onlyAsking' in request && request.onlyAsking ? 'observer' : RULES[method];
    if (rule === 'admin') return caller.admin ? 'privileged' : 'refused';
    if (rule === 'observer') return caller.admin ? 'ordinary' : 'refused';
    if (rule === 'daemon') return caller === ANYONE || caller.kind === 'daemon' ? 'privileged' : 'refused';
    if (caller === ANYONE || rule === 'anyone') return 'ordinary';
    if (rule === 'user') return caller.kind === 'user' ? 'ordinary' : 'refused';

    const { catalog } = this.#parts;
    const id = (request as Record<typeof rule, string>)[rule];
    const deletes = DELETIONS.includes(method);
    if (deletes && !(rule === 'shuffle' ? catalog.shuffles : catalog.applications).has(id)) return 'ordinary';
    // Ids can be foreseen, so one that does not exist yet is refused here, and not after a handler's wait.
    const { record } = rule === 'shuffle' ? catalog.shuffle(id).application : catalog.application(id);
    if (caller.kind === 'user' ? caller.user === record.user : caller.key === record.key) return 'ordinary';
    if (caller.admin && INSPECTIONS.includes(method)) return 'ordinary';
    return deletes && caller.admin ? 'privileged' : 'refused';
  }

  /** It is stored, not signed, so that it lasts as long as its application and through changes of secret. */
  newCredential(key: string): string {
    return this.#parts.keyring ? `app.${key}.${this.#parts.random.hex(32)}` : '';
  }

  credentials(application: ApplicationState): Pick<ApplicationLease, 'credential' | 'pass'> {
    const { keyring } = this.#parts;
    if (!keyring) return { credential: '', pass: '' };
    const { user, key, credential } = application.record;
    let made = this.#passes.get(application);
    if (made?.key !== keyring.signingKey || Math.abs(Date.now() - made.madeAt) > NEW_PASS_AFTER_MS) {
      const pass = keyring.sign({ kind: 'pass', user, application: key }, PASS_MS);
      this.#passes.set(application, (made = { pass, key: keyring.signingKey, madeAt: Date.now() }));
    }
    return { credential, pass: made.pass };
  }
}

/** The one user whose affairs a caller may see, or undefined for all. */
export function visibleUser({ admin, user }: Caller): string | undefined {
  return admin ? undefined : user;
}

export function denial(method: Method, caller: Caller): ShoalError {
  const who = {
    user: `user ${JSON.stringify(caller.user)}`,
    application: "an application's credential",
    daemon: 'a daemon',
    stranger: 'a caller with no token',
  }[caller.kind];
  const need = {
    user: "it needs a user's token",
    anyone: 'it is closed',
    admin: NEEDS_ADMIN,
    observer: NEEDS_ADMIN,
    daemon: 'it is for masters',
    application: "the application is another's",
    shuffle: "the shuffle is another's",
  }[RULES[method]];
  return new ShoalError('PERMISSION_DENIED', `${who} may not call ${method}: ${need}`);
}
