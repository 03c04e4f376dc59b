import { expect, test } from 'vitest';
import { formatAddress } from '#common/address';
import type { Role } from '#common/settings/keys';
import { loadSettings } from '#common/settings/load';

const GROUP = {
  'rss.ha.enable': 'true',
  'rss.ha.service.id': 'prod',
  'rss.ha.nodes.prod': 'a, b, c',
  'rss.ha.address.prod.a': 'one',
  'rss.ha.address.prod.b': 'two:9900',
  'rss.ha.address.prod.c': 'three',
};

function load(changes: Record<string, string | undefined>, role: Role = 'master') {
  const pairs = Object.entries({ ...GROUP, ...changes }).filter(([, value]) => value !== undefined);
  return loadSettings({ role, overrides: Object.fromEntries(pairs), env: {} });
}

test('the nodes get their ports, and tell clients where the masters are', () => {
  const { settings, warnings } = load({ 'rss.ha.port': '9000' });
  expect(warnings).toEqual([]);
  expect(settings.ha!.nodes.map(({ address }) => formatAddress(address))).toEqual([
    'one:9000',
    'two:9900',
    'three:9000',
  ]);
  expect(settings['master.address'].map(formatAddress)).toEqual(['one:9097', 'two:9097', 'three:9097']);
});

test('the environment can describe the same group', () => {
  const env = Object.entries(GROUP).map(
    ([key, value]) => [key.toUpperCase().replaceAll('.', '_'), value] as const,
  );
  const { ha } = loadSettings({ role: 'master', env: Object.fromEntries(env) }).settings;
  expect(ha!.nodes).toEqual(load({}).settings.ha!.nodes.map((node) => ({ ...node, source: 'environment' })));
});

test('a client needs only the hosts', () => {
  const overrides = { 'rss.ha.master.hosts': 'one,two:1' };
  const { settings, warnings } = loadSettings({ role: 'client', overrides, env: {} });
  expect([settings['master.address'].map(formatAddress), warnings]).toEqual([['one:9097', 'two:1'], []]);
});

test.each([
  ['rss.ha.service.id', undefined, /rss\.ha\.service\.id is not set/],
  ['rss.ha.service.id', 'a/b', /rss\.ha\.service\.id.*letters, digits/],
  ['rss.ha.service.id', 'other', /rss\.ha\.nodes\.other is not set/],
  ['rss.ha.nodes.prod', 'a,b,b', /rss\.ha\.nodes\.prod lists b twice/],
  [
    'rss.ha.nodes.prod',
    'a,b',
    /rss\.ha\.address\.prod\.c is for a node that rss\.ha\.nodes\.prod does not list/,
  ],
  ['rss.ha.node.id', 'd', /rss\.ha\.node\.id is d, which is not in/],
  ['rss.ha.address.prod.c', 'one', /prod\.a .* and .*prod\.c .* must differ/],
  ['rss.ha.address.prod.c', undefined, /prod\.c \(localhost:9872\) is loopback/],
  ['rss.ha.address.prod.c', 'three:0', /prod\.c .* needs a fixed port/],
  ['rss.ha.enable', 'false', /rss\.ha\.nodes\.prod is set, but rss\.ha\.enable is not true/],
])('%s %s stops a master', (key, value, message) => {
  expect(() => load({ [key]: value })).toThrow(message);
});

test('with TLS, an existing etcd is reached in the clear only if its URL says so', () => {
  const withTls = (endpoints: string) =>
    load({ 'rss.tls.cert.file': '/c', 'rss.tls.key.file': '/k', 'rss.ha.etcd.endpoints': endpoints })
      .settings;
  expect(() => withTls('https://etcd1, etcd2:2379')).toThrow('has etcd2:2379, and TLS is on: write https://');
  expect(withTls('http://etcd1')['ha.etcd.endpoints']).toEqual(['http://etcd1:2379']);
});

test.each([
  [{ 'rss.ha.nodes.prod': 'a,b', 'rss.ha.address.prod.c': undefined }, /2 nodes outlast the loss of 0/],
  [
    { 'rss.ha.etcd.endpoints': 'etcd1', 'rss.ha.storage.dir': '/raft' },
    /rss\.ha\.storage\.dir has no effect/,
  ],
])('%j gets one warning', (changes, warning) => {
  expect(load(changes).warnings).toEqual([expect.stringMatching(warning)]);
});
