import { hostname } from 'node:os';
import { expect, it } from 'vitest';
import { defaultSettings } from '#common/settings/load';
import { consoleLink } from '../src/console-link.ts';

const SETTINGS = { ...defaultSettings(), 'tls.serverName': 'shared.example' };

it.each([
  ['master1.example', 'balancer.example:9097', 'master1.example'],
  ['fd00::1', 'balancer.example:9097', '[fd00::1]'],
  ['localhost', 'balancer.example:9097', 'balancer.example'],
  ['::', '[fd00::2]:9097', '[fd00::2]'],
  ['0.0.0.0', 'shared.example:9097', hostname()],
  ['0.0.0.0', '0.0.0.0:9097', hostname()],
  ['0.0.0.0', 'a@b/"c:9097', hostname()],
  ['0.0.0.0', undefined, hostname()],
])(
  'a master that listens everywhere, is listed as %s and is dialled as %s links to its host',
  (listed, dialled, host) => {
    const link = consoleLink(SETTINGS, { tls: undefined, httpPort: () => 9098 }, { listed, bound: '::' });
    expect(link('key', dialled)).toBe(`http://${host}:9098/#/applications/key`);
  },
);

it('gives no link until HTTP is served', () => {
  const link = consoleLink(SETTINGS, { tls: undefined, httpPort: () => 0 }, { listed: '::1', bound: '::1' });
  expect(link('key', undefined)).toBe('');
});
