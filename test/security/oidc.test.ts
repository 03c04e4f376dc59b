import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { SignJWT, UnsecuredJWT } from 'jose';
import { expect, it } from 'vitest';
import { WebSocket } from 'ws';
import { restartMaster } from '../support/cluster.ts';
import { Authority } from '../support/credentials.ts';
import { CLIENT, oidcConfig, OpenIdProvider } from '../support/openid-provider.ts';
import { api, auditIn, fileWith, outcome, rolesFor } from '../support/sign-in.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { roundTrip, startSecure } from './fixture.ts';

const PUBLIC_URL = 'https://example.test/shoal/';

it("takes the people's and the jobs' bearer tokens, and no others", async () => {
  const authority = new Authority(temporaryFolder());
  const [people, kubernetes] = [await OpenIdProvider.start(), await OpenIdProvider.start({ authority })];
  const ownToken = fileWith((kubernetes.guard = 'first'));
  const { cluster, join, command } = await startSecure({
    workers: 1,
    config: {
      ...oidcConfig(people, PUBLIC_URL),
      ...rolesFor('oidc'),
      'auth.users': 'oidc:user:bob, jobs:group:system:serviceaccounts:etl',
      'auth.jobs.issuer': kubernetes.url,
      'auth.jobs.audience': 'shoal',
      'auth.jobs.ca.file': authority.file,
      'auth.jobs.token.file': ownToken,
    },
  });
  const holder = async (token: Promise<string>) =>
    (await api(cluster.master, 'GET /session', await token)).body;
  const tried = async (token: string | Promise<string>) =>
    outcome(api(cluster.master, 'GET /cluster', await token));
  expect(await holder(people.token('olga'))).toMatchObject({ user: 'oidc:olga', admin: true });
  expect(await holder(people.token('alice'))).toMatchObject({
    account: 'oidc:alice',
    user: 'analytics',
    admin: false,
  });
  expect(await holder(people.token('bob'))).toMatchObject({ user: 'oidc:bob', admin: false });
  expect((await command(['whoami'], await people.token('alice'))).stdout).toMatch(
    /^oidc:alice is the tenant analytics/,
  );

  expect(await tried(people.token('mallory'))).toMatch(/^403 "oidc:mallory" has no role/);
  expect(await tried(kubernetes.token('olga'))).toMatch(/^403 "jobs:olga" has no role/);
  expect(await tried(people.token('olga', { iss: `${people.url}/other` }))).toMatch(
    /^401 .*issuer.*not trusted/,
  );
  expect(await tried(kubernetes.token('olga', { iss: people.url }))).toMatch(/^401 .*not signed with a key/);
  expect(await tried(people.token('olga', { aud: CLIENT.id }))).toMatch(
    /^401 .*not for the audience "shoal"/,
  );
  expect(await tried(people.token('olga', { exp: Date.now() / 1000 - 60 }))).toMatch(
    /^401 the token expired/,
  );
  expect(await tried(people.token('olga', { exp: undefined }))).toMatch(/^401 .*"exp"/);
  const claims = { iss: people.url, aud: 'shoal', sub: 'olga', groups: ['operators'], exp: 2 ** 32 };
  const shared = new SignJWT(claims).setProtectedHeader({ alg: 'HS256' }).sign(Buffer.from(CLIENT.secret));
  for (const token of [shared, new UnsecuredJWT(claims).encode()])
    expect(await tried(token)).toMatch(/^401 .*"alg"/);

  const account = 'system:serviceaccount:etl:nightly';
  const old = await kubernetes.token(account);
  const config = { 'push.data.replicate': false };
  const job = await join('', { token: undefined, config: { ...config, 'auth.token.file': fileWith(old) } });
  expect((await api(cluster.master, 'GET /applications', old)).body.applications).toMatchObject([
    { user: `jobs:${account}` },
  ]);
  expect((await api(cluster.master, 'GET /applications', await people.token('bob'))).body.total).toBe(0);

  kubernetes.rotateKey();
  writeFileSync(ownToken, (kubernetes.guard = 'second'));
  const fresh = await kubernetes.token(account);
  expect(await tried(fresh)).toBe('ok');
  expect(await tried(old)).toMatch(/^401 .*not signed with a key/);

  kubernetes.stop();
  kubernetes.rotateKey();
  expect(await outcome(api(cluster.master, 'GET /status', fresh))).toBe('ok');
  const refused = await command(['whoami'], await kubernetes.token(account));
  expect(refused.stderr).toMatch(/the identity provider at https:\S+ cannot be reached/);
  expect(await tried(fresh)).toBe('ok');
  expect(await roundTrip(job)).toEqual(['a record']);
});

it('signs in with a code, keeps the session in a cookie, and ends it', async () => {
  const provider = await OpenIdProvider.start({ redirectUri: PUBLIC_URL });
  const audit = fileWith('');
  const sibling = 'https://grafana.example.test';
  const config = { ...oidcConfig(provider, PUBLIC_URL), ...rolesFor('oidc'), 'audit.file': audit };
  const { cluster } = await startSecure({ workers: 1, config: { ...config, 'http.cors.origins': sibling } });
  const begin = async () =>
    (await api(cluster.master, 'POST /sign-in/oidc')).body as unknown as { url: string; flow: string };
  const finish = (flow: string, query: string) =>
    api(cluster.master, 'POST /session', {}, { oidc: { flow, query } });
  const signIn = async (name: string, change = (url: string) => url) => {
    const { url, flow } = await begin();
    return finish(flow, await provider.visit(change(url), name));
  };

  const [mine, other] = [await begin(), await begin()];
  expect(new URL(mine.url).searchParams.get('redirect_uri')).toBe(PUBLIC_URL);
  const query = await provider.visit(mine.url, 'olga');
  expect(await outcome(finish(other.flow, query))).toMatch(/^401 .*"state"/);
  const { headers, body } = await finish(mine.flow, query);
  expect(body).toMatchObject({ account: 'oidc:olga', admin: true });
  expect(headers.get('set-cookie')).toMatch(
    /^shoal-session=\S+; Max-Age=28\d{3}; HttpOnly; Secure; SameSite=Strict$/,
  );
  expect(await outcome(finish(mine.flow, query))).toMatch(/^401 .*invalid_grant/);
  expect(await outcome(signIn('olga', (url) => url.replace('nonce=', 'nonce=x')))).toMatch(/^401 .*"nonce"/);
  expect(await outcome(signIn('mallory'))).toMatch(/^403 .*has no role/);
  provider.rotateKey();
  expect((await signIn('alice')).body.user).toBe('analytics');

  const cookie = headers.get('set-cookie')!.split(';')[0]!;
  const token = cookie.split('=')[1]!;
  const from = (origin: string) =>
    outcome(api(cluster.master, 'PUT /log-levels', { cookie, origin }, { levels: '' }));
  expect(await from('https://example.test')).toBe('ok');
  expect(await from(sibling)).toMatch(/^401/);
  expect(await from('https://elsewhere.test')).toMatch(/^403/);
  expect(await outcome(api(cluster.workers[0]!, 'GET /status', token))).toMatch(/^401/);

  provider.stop();
  await restartMaster(cluster);
  expect(await outcome(api(cluster.master, 'POST /sign-in/oidc'))).toMatch(
    /^504 the identity provider .* cannot be reached/,
  );
  const settings = await api(cluster.master, 'GET /settings?limit=1000', { cookie });
  expect(settings.status).toBe(200);

  const watch = (origin: string) =>
    new WebSocket(`${cluster.master.httpUrl.replace('http', 'ws')}/api/v1/live`, {
      origin,
      headers: { cookie },
    });
  await expect(once(watch(sibling), 'message')).rejects.toThrow('401');
  const socket = watch('https://example.test');
  await once(socket, 'message');
  const closed = once(socket, 'close');
  expect((await api(cluster.master, 'DELETE /session', { cookie })).headers.get('set-cookie')).toMatch(
    /=; Max-Age=0/,
  );
  expect((await closed)[0]).toBe(1008);
  for (const route of ['GET /cluster', 'GET /status'])
    expect(await outcome(api(cluster.master, route, token))).toMatch(/^401 the session was ended/);

  expect(auditIn(audit)).toEqual(
    expect.arrayContaining(
      [
        { user: 'oidc:olga', action: 'SignIn', outcome: 'allowed' },
        { user: 'oidc:mallory', action: 'SignIn', outcome: 'refused' },
        { user: 'oidc:olga', action: 'SignOut', outcome: 'allowed' },
      ].map((entry) => expect.objectContaining(entry) as unknown),
    ),
  );
  const written = JSON.stringify([auditIn(audit), settings.body, cluster.master.log]);
  for (const secret of [token, CLIENT.secret, new URLSearchParams(query).get('code')!])
    expect(written).not.toContain(secret);
});
