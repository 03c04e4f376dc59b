import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect, it, onTestFinished } from 'vitest';
import { systemClock } from '#common/runtime/clock';
import { systemRandom } from '#common/runtime/random';
import { Keyring } from '#common/security/keyring';
import { loadSettings } from '#common/settings/load';
import { createMaster } from '#master/master';
import { Secret } from '../support/credentials.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

it('stores no sign-out while a master of the last release is up, but does while one is down', async () => {
  const home = temporaryFolder();
  const overrides = {
    'rss.auth.secret.file': new Secret(home).file,
    'rss.auth.ldap.url': 'ldap://127.0.0.1',
    'rss.auth.ldap.user.base': 'dc=example',
    'rss.auth.users': 'ldap:user:alice',
  };
  const { settings } = loadSettings({ role: 'master', overrides, env: { RSS_HOME: home } });
  const keyring = Keyring.of(settings)!;
  const written: string[] = [];
  let olderIsUp = true;
  const master = await createMaster(settings, {
    keyring,
    clock: systemClock,
    random: systemRandom,
    log: pino({ level: 'silent' }),
    registry: new Registry(),
    group: {
      masters: () => [],
      format: () => 1,
      hasOlderMaster: () => olderIsUp,
      replaceMember: () => Promise.resolve(),
    },
    store: {
      entries: () => [],
      write: (changes) => Promise.resolve(void written.push(...changes.map(({ key }) => key))),
      close: () => Promise.resolve(),
    },
  });
  onTestFinished(() => master.stop());
  const holder = { account: 'ldap:alice', user: 'ldap:alice', admin: false };
  const session = keyring.sign({ kind: 'session', ...holder, begunMs: Date.now(), nonce: '1' }, 60_000);
  const signOut = () => master.handle('SignOut', new Uint8Array(), AbortSignal.timeout(10_000), session);

  await expect(signOut()).rejects.toThrow('is still of an older release');
  expect(written.join()).not.toContain('revocation');
  olderIsUp = false;
  await signOut();
  await expect(signOut()).rejects.toThrow('the session was ended');
});
