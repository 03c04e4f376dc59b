import { expect, it } from 'vitest';
import { loadSettings } from '#common/settings/load';
import { roleOf } from '#master/security/sign-in/roles';
import { shoal } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const LDAP = {
  'auth.secret.file': '/etc/shoal/secret',
  'auth.ldap.url': 'ldap://127.0.0.1',
  'auth.ldap.user.base': 'dc=example',
  'auth.users': 'ldap:user:alice',
};

function load(config: Record<string, string | undefined>) {
  const given = Object.entries({ ...LDAP, ...config }).filter(([, value]) => value !== undefined);
  const overrides = Object.fromEntries(given.map(([key, value]) => [`rss.${key}`, value]));
  return loadSettings({ role: 'master', overrides, env: { RSS_HOME: temporaryFolder() } }).settings;
}

it.each([
  [{ 'auth.secret.file': undefined }, 'needs rss.auth.secret.file'],
  [{ 'auth.users': undefined }, 'lets nobody in'],
  [{ 'auth.admins': 'operators' }, 'expected SOURCE:group:NAME'],
  [{ 'auth.admins': 'oidc:group:operators' }, 'needs rss.auth.oidc.issuer'],
  [{ 'auth.admins': 'ldap:group:operators' }, 'needs rss.auth.ldap.group.base'],
  [{ 'auth.ldap.bind.dn': 'cn=shoal' }, 'needs rss.auth.ldap.bind.password.file'],
  [{ 'auth.oidc.userClaim': 'email' }, 'needs rss.auth.oidc.issuer'],
  [{ 'auth.jobs.issuer': 'http://id.example.test' }, 'expected an https:// URL'],
  [{ 'auth.jobs.issuer': 'https://id.example.test' }, 'needs rss.auth.jobs.audience'],
])('refuses %j', (config, message) => {
  expect(() => load(config)).toThrow(message);
});

it('reads rules as people type them, and keeps each to its source', () => {
  const settings = load({
    'auth.ldap.group.base': 'dc=example',
    'auth.tenants': '["LDAP:Group: Data Science = science", ldap:group:all=rest,]',
  });
  const account = { source: 'ldap', name: 'bob', groups: ['all', 'data science'] } as const;
  expect(roleOf(account, settings)).toEqual({ account: 'ldap:bob', user: 'science', admin: false });
  expect(() => roleOf({ ...account, source: 'oidc', name: 'alice' }, settings)).toThrow('has no role');
});

it("says what to install where Kerberos's native part cannot be loaded", async () => {
  const args = ['sign-in', '--kerberos', 'localhost'];
  const { stderr } = await shoal(temporaryFolder(), args, { NODE_OPTIONS: '--no-addons' });
  expect(stderr).toMatch(/install libkrb5-dev .* "npm rebuild kerberos"/);
});
