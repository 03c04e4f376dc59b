import { host } from './address-types.ts';
import { derived, setting } from './declaration.ts';
import { flag, integer, listOf, path, size, type ValueType } from './value-types.ts';

const token: ValueType<string> = {
  expected: 'what "shoal token" prints',
  example: 'eyJhbGci...',
  confidential: true,
  parse: (text) => (/^[\w.-]{1,8000}$/.test(text) ? text : undefined),
  format: () => '(hidden)',
};

const origin: ValueType<string> = {
  expected: 'an origin',
  example: 'https://grafana.example.com',
  parse: (text) =>
    /^https?:\/\/[^/*\s]+\/?$/i.test(text) && URL.canParse(text) ? new URL(text).origin : undefined,
  format: String,
};

/** The largest number that the wire carries exactly. */
export const UNLIMITED = Number.MAX_SAFE_INTEGER;

function orUnlimited(type: ValueType<number>): ValueType<number> {
  return {
    expected: `${type.expected} or "unlimited"`,
    example: type.example,
    parse: (text) => (/^unlimited$/i.test(text) ? UNLIMITED : type.parse(text)),
    format: (value) => (value === UNLIMITED ? 'unlimited' : type.format(value)),
  };
}

export const byteQuota = orUnlimited(size());
export const countQuota = orUnlimited(integer(0));

export const SECURITY_KEYS = {
  'auth.secret.file': derived(
    path,
    'none',
    'On daemons: holds the cluster secret, and turns authentication on. It is read again when it changes.',
  ),
  'auth.enabled': derived(
    flag,
    'none',
    '`false` lets a daemon with no secret listen beyond loopback, open to all who reach it. `true` insists on a secret.',
  ),
  'auth.token': derived(
    token,
    'none',
    'On clients: from `shoal token`, `shoal sign-in` or an identity provider. `RSS_TOKEN` sets it too.',
  ),
  'auth.token.file': derived(path, 'none', 'Holds the token, for when `rss.auth.token` is not set.'),
  'audit.file': derived(
    path,
    "`audit.log` in `rss.master.storage.dir`, or a group's `rss.ha.storage.dir`",
    'Where a master records admin actions.',
  ),
  'tls.enabled': derived(flag, '`true` if a TLS file is set', 'Use TLS on every connection.'),
  'tls.cert.file': derived(path, 'none', 'PEM certificate chain. A client needs one only for mutual TLS.'),
  'tls.key.file': derived(path, 'none', 'Its PEM private key, unencrypted.'),
  'tls.ca.file': derived(path, 'the public authorities', 'PEM certificates of the authorities to trust.'),
  'tls.mutual': setting(flag, 'false', 'On daemons: require a certificate signed by `rss.tls.ca.file`.'),
  'tls.serverName': derived(
    host,
    'the host that is dialled',
    "The name that a daemon's certificate must have. With it, one certificate serves every daemon.",
  ),
  'http.cors.origins': derived(
    listOf(origin, 'origins, with commas between them', origin.example),
    'none',
    "Sites whose pages may call a daemon's HTTP routes.",
  ),
  'http.health.open': setting(flag, 'true', 'With `false`, `/healthz` and `/readyz` need a token.'),
  'http.metrics.open': setting(flag, 'true', 'With `false`, metrics need a token.'),
};

export const QUOTA_KEYS = {
  'quota.user.bytes': setting(byteQuota, 'unlimited', 'What one user may store, counting every copy.'),
  'quota.user.shuffles': setting(countQuota, 'unlimited', "One user's live shuffles."),
  'quota.user.slots': setting(countQuota, 'unlimited', "Copies of one user's partitions being written."),
  'quota.application.bytes': setting(
    byteQuota,
    'unlimited',
    'What one application may store, counting every copy.',
  ),
  'quota.application.shuffles': setting(countQuota, 'unlimited', "One application's live shuffles."),
  'quota.application.slots': setting(
    countQuota,
    'unlimited',
    "Copies of one application's partitions being written.",
  ),
  'quota.partition.bytes': setting(byteQuota, 'unlimited', 'What one copy of one partition may store.'),
  'limit.connections': setting(
    integer(2),
    '20000',
    "Open connections to a master's gRPC port, or to a worker's data ports, divided evenly among its threads. One user gets half of a worker's.",
  ),
  'limit.callsPerSecond': setting(integer(1), '20000', "One user's calls to the master."),
  'limit.http.requestsPerSecond': setting(integer(1), '1000', "One address's HTTP requests to a daemon."),
};
