import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { startSecure } from '../security/fixture.ts';
import { ROOT, run } from '../support/command.ts';
import { Authority } from '../support/credentials.ts';
import { ODD_NAME, passwordOf, SEARCH_PASSWORD, startLdap } from '../support/directory-servers.ts';
import { api, auditIn, fileWith, outcome, rolesFor } from '../support/sign-in.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import type { DaemonProcess } from '#daemon/local/daemon-process';

const WRONG = '401 the name or the password is wrong';

function signIn(master: DaemonProcess, name: string, password = passwordOf(name)) {
  return api(master, 'POST /sign-in/token', {}, { ldap: { name, password } });
}

it('signs in with LDAP, and refuses what only looks like an account', async () => {
  const [ldap, audit] = [await startLdap(), fileWith('')];
  const config = { ...ldap.config, ...rolesFor('ldap'), 'auth.ldap.startTls': true, 'audit.file': audit };
  const { cluster, command } = await startSecure({ workers: 0, config });
  const { master } = cluster;
  const olga = (await signIn(master, ' OLGA ', passwordOf('olga'))).body;
  expect(olga.holder).toMatchObject({ user: 'ldap:olga', admin: true });
  expect((await signIn(master, ODD_NAME)).body.holder).toMatchObject({
    account: `ldap:${ODD_NAME}`,
    user: 'analytics',
  });
  expect(await outcome(signIn(master, 'nobody'))).toMatch(/^403 "ldap:nobody" has no role/);
  expect(await outcome(signIn(master, 'olga', ''))).toBe('401 a name and a password are both needed');
  for (const name of ['*', 'olg*', 'olga)(uid=*', 'olg\\61', 'olga\0', 'olga,ou=people', 'stranger'])
    expect(await outcome(signIn(master, name, passwordOf('olga'))), name).toBe(WRONG);

  const cli = await run(
    process.execPath,
    [join(ROOT, 'bin/shoal'), 'sign-in', '--user', 'alice', '--master', cluster.address],
    {
      env: { RSS_HOME: temporaryFolder() },
      input: `${passwordOf('alice')}\n`,
    },
  );
  expect(cli.stderr).toMatch(/^ldap:alice is the tenant analytics until/);
  expect((await command(['sign-out'], cli.stdout.trim())).stdout).toBe('Signed out.\n');
  expect((await command(['status'], cli.stdout.trim())).stderr).toMatch('the session was ended');

  const spellings = ['alice', 'Alice', 'ALICE', 'aLice', 'ａlice', 'alicE', 'alIce'];
  const guesses = await Promise.all(spellings.map((name) => signIn(master, name, 'a guess')));
  expect(guesses.map(({ status }) => status).sort()).toEqual([401, 401, 401, 401, 401, 429, 429]);
  expect(await outcome(signIn(master, 'alice'))).toMatch(/^429 too many failed sign-ins/);
  expect(await outcome(signIn(master, 'olga'))).toBe('ok');

  await ldap.stop();
  expect(await outcome(signIn(master, 'olga'))).toMatch(/^504 the LDAP server at \S+ cannot be reached/);
  const silent = createServer((socket) => socket.resume());
  silent.listen(Number(new URL(ldap.config['auth.ldap.url']!).port), '127.0.0.1');
  onTestFinished(() => void silent.close());
  expect(await outcome(signIn(master, 'olga'))).toMatch(/^504 the LDAP server .* timed out/);
  const settings = await api(master, 'GET /settings?limit=1000', olga.token);
  expect(settings.status).toBe(200);
  expect(auditIn(audit)).toContainEqual(expect.objectContaining({ user: 'ldap:alice', outcome: 'refused' }));
  const written = JSON.stringify([auditIn(audit), settings.body, master.log]);
  for (const secret of ['pässword', 'a guess', SEARCH_PASSWORD, olga.token])
    expect(written).not.toContain(secret);
});

it("checks the LDAP server's certificate, and lets a session expire", async () => {
  const ldap = await startLdap();
  const start = async (more: object) =>
    (await startSecure({ workers: 0, config: { ...ldap.config, ...rolesFor('ldap'), ...more } })).cluster
      .master;
  const secure = { 'auth.ldap.url': ldap.secureUrl };
  const stranger = { 'auth.ldap.ca.file': new Authority(temporaryFolder(), 'stranger').file };
  for (const way of [secure, { 'auth.ldap.startTls': true }])
    expect(await outcome(signIn(await start({ ...way, ...stranger }), 'olga'))).toMatch(/^504 .*certificate/);

  const master = await start({ ...secure, 'auth.session.ttl': '1s' });
  const { token } = (await signIn(master, 'olga')).body;
  await expect
    .poll(() => outcome(api(master, 'GET /cluster', token)), { timeout: 10_000 })
    .toMatch(/^401 the token expired/);
});
