import type { Key, Settings } from './keys.ts';
import { SIGN_IN_KEYS, type Source } from './sign-in-keys.ts';

/** Each of these settings turns a source of accounts on. */
const SWITCHES = {
  oidc: 'auth.oidc.issuer',
  jobs: 'auth.jobs.issuer',
  ldap: 'auth.ldap.url',
  kerberos: 'auth.kerberos.keytab',
} as const satisfies Record<Source, Key>;

const NEEDS: readonly (readonly [Key, Key])[] = [
  ['auth.oidc.client.id', 'http.publicUrl'],
  ['auth.oidc.client.secret.file', 'auth.oidc.client.id'],
  ['auth.jobs.issuer', 'auth.jobs.audience'],
  ['auth.ldap.url', 'auth.ldap.user.base'],
  ['auth.ldap.bind.dn', 'auth.ldap.bind.password.file'],
  ['auth.ldap.bind.password.file', 'auth.ldap.bind.dn'],
  ['auth.kerberos.keytab', 'auth.kerberos.realm'],
];

export function hasSignIn(settings: Settings): boolean {
  return Object.values(SWITCHES).some((key) => settings[key] !== undefined);
}

/** Refuses a master's sign-in settings that would do nothing, or let nobody in. */
export function checkSignIn(
  settings: Settings,
  sources: Record<Key, string>,
  cite: (key: Key) => string,
  refuse: (problem: string) => void,
): void {
  const need = (cause: Key, key: Key): void => {
    const isSet = settings[cause] !== undefined && sources[cause] !== 'default';
    if (isSet && settings[key] === undefined) refuse(`${cite(cause)} needs rss.${key}`);
  };
  for (const [cause, key] of NEEDS) need(cause, key);
  const ruleKeys = ['auth.admins', 'auth.tenants', 'auth.users'] as const;
  const rules = ruleKeys.flatMap((key) => (settings[key] ?? []).map((rule) => ({ key, ...rule })));
  for (const [source, on] of Object.entries(SWITCHES)) {
    need(on, 'auth.secret.file');
    for (const key of Object.keys(SIGN_IN_KEYS) as Key[])
      if (key.startsWith(`auth.${source}.`)) need(key, on);
    const own = rules.filter((rule) => rule.source === source);
    for (const key of new Set(own.map((rule) => rule.key))) need(key, on);
    if (settings[on] !== undefined && own.length === 0)
      refuse(`${cite(on)} lets nobody in: add ${source}:group:NAME to rss.${ruleKeys.join(', rss.')}`);
  }
  const groupRule = rules.find(({ source, kind }) => kind === 'group' && /^(ldap|kerberos)$/.test(source));
  if (groupRule) need(groupRule.key, 'auth.ldap.group.base');
  if (settings['auth.oidc.issuer'] && !(settings['auth.oidc.client.id'] ?? settings['auth.oidc.audience']))
    refuse(`${cite('auth.oidc.issuer')} needs rss.auth.oidc.client.id, rss.auth.oidc.audience or both`);
  if (settings['auth.ldap.startTls'] && /^ldaps:/i.test(settings['auth.ldap.url'] ?? ''))
    refuse(`${cite('auth.ldap.startTls')} is for an ldap:// URL: ldaps:// has TLS from the start`);
}
