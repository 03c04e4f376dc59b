import { ShoalError } from '#common/errors';
import { checkName, MAX_USER_BYTES } from '#common/protocol/limits';
import type { Settings } from '#common/settings/keys';
import type { Source, Subject } from '#common/settings/sign-in-keys';

/** A provider has vouched for this. */
export interface Account {
  readonly source: Source;
  readonly name: string;
  readonly groups: readonly string[];
}

export interface Role {
  readonly account: string;
  readonly user: string;
  readonly admin: boolean;
}

export function fullName({ source, name }: Pick<Account, 'source' | 'name'>): string {
  return `${source}:${name}`;
}

/** An admin acts under the account's own name, so that the audit log says who it was. */
export function roleOf(who: Account, settings: Settings): Role {
  const account = fullName(who);
  checkName("the account's name", account, MAX_USER_BYTES);
  const matches = ({ source, kind, name }: Subject): boolean => {
    // A directory ignores the case of its names, and Kerberos takes its groups from there.
    const folds = source === 'ldap' || (source === 'kerberos' && kind === 'group');
    const isSame = (own: string): boolean =>
      folds ? own.toLowerCase() === name.toLowerCase() : own === name;
    return source === who.source && (kind === 'user' ? [who.name] : who.groups).some(isSame);
  };
  if (settings['auth.admins']?.some(matches)) return { account, user: account, admin: true };
  const tenant = settings['auth.tenants']?.find(matches)?.tenant;
  if (tenant !== undefined || settings['auth.users']?.some(matches))
    return { account, user: tenant ?? account, admin: false };
  throw new ShoalError(
    'PERMISSION_DENIED',
    `${JSON.stringify(account)} has no role here: no rule in rss.auth.admins, rss.auth.tenants or rss.auth.users ` +
      `names it or one of its groups (it has ${who.groups.length})`,
  );
}
