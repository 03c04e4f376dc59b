// This needs the native part of the kerberos package, which docs/sign-in.md says how to build.
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { run, shoal } from '../support/command.ts';
import { Secret } from '../support/credentials.ts';
import { REALM, startKdc, startLdap } from '../support/directory-servers.ts';
import { api, outcome, rolesFor } from '../support/sign-in.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

it('signs in with Kerberos, with groups from LDAP', async () => {
  const [ldap, kdc, home] = [
    await startLdap(),
    await startKdc(['olga', 'Olga', 'etl/host']),
    temporaryFolder(),
  ];
  const { master, address } = await startCluster({
    workers: 0,
    env: kdc.env,
    config: {
      ...ldap.config,
      ...rolesFor('ldap', 'kerberos'),
      'auth.users': 'kerberos:user:etl/host',
      'auth.secret.file': new Secret(home).file,
      'auth.kerberos.keytab': kdc.keytab,
      'auth.kerberos.realm': REALM,
    },
  });
  const url = `http://localhost:${new URL(master.httpUrl).port}/api/v1/sign-in/token`;
  const curl = (env: Record<string, string>) =>
    run('curl', ['-sv', '--ipv4', '--noproxy', '*', '--negotiate', '-u', ':', '-X', 'POST', url], { env });
  const cli = (env: Record<string, string>) =>
    shoal(home, ['sign-in', '--kerberos', 'localhost', '--master', address], env);

  const challenge = await api(master, 'POST /session');
  expect([challenge.status, challenge.headers.get('www-authenticate')]).toEqual([401, 'Negotiate']);
  const olga = kdc.kinit('olga');
  const { stdout, stderr } = await curl(olga);
  expect(JSON.parse(stdout)).toMatchObject({ holder: { user: 'kerberos:olga', admin: true } });
  const replayed = /Authorization: (Negotiate \S+)/.exec(stderr)![1]!;
  for (const authorization of [replayed, 'Negotiate AAAA', 'Negotiate !'])
    expect(await outcome(api(master, 'POST /session', { authorization }))).toMatch(
      /^401 the Kerberos ticket is/,
    );
  expect((await cli(kdc.kinit('etl/host'))).stderr).toMatch(
    /^kerberos:etl\/host is the tenant kerberos:etl\/host/,
  );
  expect((await cli(kdc.kinit('Olga'))).stderr).toMatch('"kerberos:Olga" has no role');
  expect((await cli({ ...olga, KRB5CCNAME: join(home, 'none') })).stderr).toMatch(
    'no Kerberos ticket for HTTP/localhost',
  );

  kdc.admin('cpw -randkey HTTP/localhost');
  expect((await cli(kdc.kinit('olga'))).stderr).toMatch('the Kerberos ticket is refused');
  kdc.admin(`ktadd -norandkey -k "${kdc.keytab}" HTTP/localhost`);
  await kdc.stop();
  expect((await cli(olga)).stderr).toMatch(/^kerberos:olga is an admin/);
});
