import { isLoopback } from '../address.ts';
import { MAX_USER_BYTES } from '../protocol/limits.ts';
import { derived, setting } from './declaration.ts';
import { duration, flag, listOf, name, path, type ValueType } from './value-types.ts';

/** Each begins the names of its accounts, so that none can pass for another's. */
const SOURCES = ['oidc', 'jobs', 'ldap', 'kerberos'] as const;
export type Source = (typeof SOURCES)[number];

export interface Subject {
  readonly source: Source;
  readonly kind: 'user' | 'group';
  readonly name: string;
}

export function isLocal({ hostname }: URL): boolean {
  return hostname === 'localhost' || isLoopback(hostname.replace(/^\[|\]$/g, ''));
}

/** It is kept as it was typed, since an issuer is compared letter by letter. */
function url(expected: string, example: string, allows: (url: URL) => boolean): ValueType<string> {
  const isPlain = ({ host, username, password, search, hash }: URL): boolean =>
    host !== '' && !(username || password || search || hash);
  return {
    expected,
    example,
    parse: (text) =>
      URL.canParse(text) && isPlain(new URL(text)) && allows(new URL(text)) ? text : undefined,
    format: String,
  };
}

export function isProtected(address: URL): boolean {
  return address.protocol === 'https:' || (address.protocol === 'http:' && isLocal(address));
}

const providerUrl = url('an https:// URL', 'https://id.example.com', isProtected);
const anyWebUrl = url('an http:// or https:// URL', 'https://example.com/shoal/', ({ protocol }) =>
  /^https?:$/.test(protocol),
);
const folderUrl: ValueType<string> = {
  ...anyWebUrl,
  parse: (text) => anyWebUrl.parse(text) && new URL(text).href.replace(/\/*$/, '/'),
};
const ldapUrl = url(
  'an ldaps:// or ldap:// URL with no path',
  'ldaps://ldap.example.com',
  ({ protocol, pathname }) => /^ldaps?:$/.test(protocol) && pathname.length <= 1,
);

function textLike(pattern: RegExp, expected: string, example: string): ValueType<string> {
  return { expected, example, parse: (text) => (pattern.test(text) ? text : undefined), format: String };
}

const dn = textLike(/^[\w.-]+\s*=.+$/, 'a distinguished name', 'ou=people,dc=example,dc=com');
const attribute = textLike(/^[a-z][a-z\d-]*$/i, "an attribute's name", 'uid');
const filter = textLike(/^\(.+\)$/, 'an LDAP filter in parentheses', '(objectClass=person)');
const word = textLike(/^[!-~]+$/, 'a word', 'profile');

const subject: ValueType<Subject> = {
  expected: 'SOURCE:group:NAME or SOURCE:user:NAME',
  example: 'ldap:group:operators',
  parse(text) {
    const [, prefix = '', kind = '', rest] = /^(\w+):(user|group):\s*(\S.*)$/i.exec(text) ?? [];
    const source = SOURCES.find((one) => one === prefix.toLowerCase());
    return source && rest ? { source, kind: kind.toLowerCase() as Subject['kind'], name: rest } : undefined;
  },
  format: (one) => `${one.source}:${one.kind}:${one.name}`,
};

const tenancy: ValueType<Subject & { readonly tenant: string }> = {
  expected: 'SOURCE:group:NAME=TENANT or SOURCE:user:NAME=TENANT',
  example: 'ldap:group:analysts=analytics',
  parse(text) {
    const [, who = '', tenant = ''] = /^(.*\S)\s*=\s*([^=]+)$/.exec(text) ?? [];
    const parsed = subject.parse(who);
    return parsed && Buffer.byteLength(tenant) <= MAX_USER_BYTES ? { ...parsed, tenant } : undefined;
  },
  format: (one) => `${subject.format(one)}=${one.tenant}`,
};

function rulesOf<T>(rule: ValueType<T>): ValueType<readonly T[]> {
  const sources = `where a source is ${SOURCES.join(', ')}`;
  return listOf(rule, `${rule.expected} with commas between several, ${sources}`, rule.example);
}

const AUTHORITIES = 'the public authorities';

export const SIGN_IN_KEYS = {
  'http.publicUrl': derived(
    folderUrl,
    "the master's own address",
    'Where browsers reach the console, as behind a proxy. It is the redirect URI, and begins links to the console.',
  ),
  'auth.admins': derived(rulesOf(subject), 'nobody', 'Accounts that are admins.'),
  'auth.tenants': derived(
    rulesOf(tenancy),
    'nobody',
    'Accounts that act as a tenant. The first match holds.',
  ),
  'auth.users': derived(rulesOf(subject), 'nobody', 'Accounts that are each a tenant of their own.'),
  'auth.session.ttl': setting(duration({ min: 1000 }), '8h', 'How long a sign-in lasts.'),

  'auth.oidc.issuer': derived(providerUrl, 'none', "Turns on OpenID Connect, with the people's provider."),
  'auth.oidc.client.id': derived(name, 'none', "The console's client at the provider."),
  'auth.oidc.client.secret.file': derived(path, 'none: a public client', "Holds the client's secret."),
  'auth.oidc.scopes': setting(
    listOf(word, 'scopes, with commas between them', 'profile,groups'),
    'profile,email',
    'What the console asks for besides `openid`.',
  ),
  'auth.oidc.audience': derived(name, 'none', "Accept the provider's bearer tokens that have this audience."),
  'auth.oidc.userClaim': setting(name, 'sub', 'The claim that names an account.'),
  'auth.oidc.groupsClaim': setting(name, 'groups', 'The claim with its groups. Dots lead into a nested one.'),
  'auth.oidc.ca.file': derived(path, AUTHORITIES, "PEM certificates to trust for the provider's HTTPS."),

  'auth.jobs.issuer': derived(providerUrl, 'none', "A second issuer of bearer tokens, such as Kubernetes's."),
  'auth.jobs.audience': derived(name, 'none', 'The audience that its tokens must have.'),
  'auth.jobs.jwks.url': derived(providerUrl, "from the issuer's discovery document", 'Where its keys are.'),
  'auth.jobs.ca.file': derived(path, AUTHORITIES, "PEM certificates to trust for the issuer's HTTPS."),
  'auth.jobs.token.file': derived(path, 'none', 'Holds a token that the master shows to fetch those keys.'),

  'auth.ldap.url': derived(ldapUrl, 'none', 'Turns on sign-in with a name and a password.'),
  'auth.ldap.startTls': derived(
    flag,
    '`true` for `ldap://` beyond loopback',
    'With `false`, passwords go to an `ldap://` server in the clear.',
  ),
  'auth.ldap.ca.file': derived(path, AUTHORITIES, "PEM certificates to trust for the server's TLS."),
  'auth.ldap.bind.dn': derived(dn, 'none: anonymous', 'The account that searches for people and groups.'),
  'auth.ldap.bind.password.file': derived(path, 'none', 'Holds its password.'),
  'auth.ldap.user.base': derived(dn, 'none', 'People are searched for under this entry.'),
  'auth.ldap.user.attribute': setting(attribute, 'uid', 'Holds the name with which a person signs in.'),
  'auth.ldap.user.filter': setting(filter, '(objectClass=*)', "A person's entry must also match this."),
  'auth.ldap.group.base': derived(dn, 'none: no groups', 'Groups under this entry count, each by its `cn`.'),

  'auth.kerberos.keytab': derived(path, 'none', 'Turns on SPNEGO. Holds the keys of `HTTP/HOST`.'),
  'auth.kerberos.realm': derived(word, 'none', 'The realm whose principals may sign in.'),
};
