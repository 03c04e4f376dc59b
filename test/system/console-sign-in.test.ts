import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import type { Duplex } from 'node:stream';
import type { Page } from 'playwright-core';
import { expect, it, onTestFinished } from 'vitest';
import { startSecure } from '../security/fixture.ts';
import { screenshot, sharedBrowser } from '../support/browser.ts';
import { Authority, Secret } from '../support/credentials.ts';
import { passwordOf, startLdap } from '../support/directory-servers.ts';
import { GroupCluster } from '../support/group-cluster.ts';
import { masterClient } from '../support/master-client.ts';
import { oidcConfig, OpenIdProvider } from '../support/openid-provider.ts';
import { freePort } from '../support/ports.ts';
import { api, outcome, rolesFor } from '../support/sign-in.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const PREFIX = '/tools/shoal';
const open = sharedBrowser();

const shows = (page: Page, text: string) => page.getByText(text).first().waitFor();
const click = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();

/** Ends TLS, strips the prefix and rewrites `Host`, as nginx does by default. */
async function startProxy(port: number, upstream: () => string): Promise<void> {
  const files = new Authority(temporaryFolder()).issue('proxy', 'DNS:localhost');
  const pass = ({ url = '', method, headers }: http.IncomingMessage, client: { destroy(): void }) =>
    http
      .request(upstream() + (url.startsWith(`${PREFIX}/`) ? url.slice(PREFIX.length) : '/outside'), {
        method,
        headers: { ...headers, host: 'upstream' },
        agent: false,
      })
      .on('error', () => client.destroy());
  const keys = { cert: readFileSync(files['tls.cert.file']), key: readFileSync(files['tls.key.file']) };
  const server = https.createServer(keys, (request, response) => {
    request.pipe(pass(request, response)).on('response', (answer: http.IncomingMessage) => {
      answer
        .on('error', () => response.destroy())
        .pipe(response.writeHead(answer.statusCode!, answer.headers));
    });
  });
  server.on('upgrade', (request, client: Duplex) => {
    const passed = pass(request, client).on('response', () => client.destroy());
    passed.end().on('upgrade', ({ headers }, socket, head) => {
      const lines = Object.entries(headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
      client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`);
      client.write(head);
      socket.on('error', () => client.destroy()).pipe(client);
      client.on('error', () => socket.destroy()).pipe(socket);
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
}

it('signs in with a password, and revokes a token', async () => {
  const ldap = await startLdap();
  const { cluster, secret } = await startSecure({
    workers: 0,
    config: { ...ldap.config, ...rolesFor('ldap') },
  });
  const page = await open(`${cluster.master.httpUrl}/#/revocations`);
  const signIn = async (password: string): Promise<void> => {
    await page.getByLabel('Name').fill('olga');
    await page.getByLabel('Password').fill(password);
    await page.keyboard.press('Enter');
  };
  await signIn('a guess');
  await shows(page, 'The name or the password is wrong');
  await screenshot(page, 'sign-in-ldap');
  await signIn(passwordOf('olga'));
  await shows(page, 'No token is revoked');
  expect(await page.evaluate('document.cookie + JSON.stringify(sessionStorage)')).toBe('{}');

  const leaked = secret.token('alice');
  await click(page, 'Revoke a token');
  await page.getByLabel('The token, or its id').fill(leaked);
  await click(page, 'Revoke');
  await page.getByRole('cell', { name: 'alice' }).waitFor();
  expect(await outcome(api(cluster.master, 'GET /cluster', leaked))).toMatch(/^401 the token was revoked/);
  await screenshot(page, 'revocations');
  await click(page, 'Sign out ldap:olga');
  await page.getByLabel('Password').waitFor();
  expect(await page.context().cookies()).toEqual([]);
  await page.setViewportSize({ width: 375, height: 700 });
  await click(page, 'Dark');
  await screenshot(page, 'sign-in-phone');
});

it('signs in at a provider from behind a TLS proxy with a prefix, and stays so across a failover', async () => {
  const port = await freePort();
  const publicUrl = `https://localhost:${port}${PREFIX}/`;
  const provider = await OpenIdProvider.start({ redirectUri: publicUrl });
  const secret = new Secret(temporaryFolder());
  const config = {
    ...oidcConfig(provider, publicUrl.slice(0, -1)),
    ...rolesFor('oidc'),
    'auth.secret.file': secret.file,
  };
  const group = await GroupCluster.prepare({ config });
  onTestFinished(() => group.stop());
  await Promise.all(group.hosts.map((_, index) => group.startMaster(index)));
  const root = secret.token('root', { admin: true });
  const running = () => group.masters.filter((master) => master.running);
  const leaders = async () => {
    const statuses = await Promise.all(running().map((master) => api(master, 'GET /status', root)));
    return running().filter((_, index) => statuses[index]!.body.role === 'leader');
  };
  await expect.poll(async () => (await leaders()).length, { timeout: 30_000 }).toBe(1);
  const [leader] = await leaders();
  await startProxy(port, () => (leader!.running ? leader! : running()[0]!).httpUrl);
  const client = masterClient(group.address, 30_000, await provider.token('alice'));
  onTestFinished(() => client.close());
  const lease = await client.call('JoinApplication', { id: 'job', name: 'nightly' });
  expect(lease.console).toBe(`${publicUrl}#/applications/${lease.application}`);

  // The shared pages may visit only one site.
  const context = await (
    await open('about:blank')
  )
    .context()
    .browser()!
    .newContext({ ignoreHTTPSErrors: true });
  onTestFinished(() => context.close());
  const page = await context.newPage();
  await page.goto(lease.console);
  await click(page, 'Sign in with single sign-on');
  await page.getByLabel('Account').fill('alice');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'nightly' }).waitFor();
  expect(page.url()).toBe(lease.console);
  const [cookie] = await context.cookies(`${publicUrl}api/v1/cluster`);
  expect(cookie).toMatchObject({
    path: `${PREFIX}/api/v1`,
    secure: true,
    httpOnly: true,
    sameSite: 'Strict',
  });

  provider.stop();
  const second = await context.newPage();
  await second.goto(`${publicUrl}#/applications`);
  await shows(second, 'nightly');
  await leader!.kill();
  const after = masterClient(group.address, 30_000, cookie!.value);
  onTestFinished(() => after.close());
  await after.call('JoinApplication', { id: 'later', name: 'after the failover' });
  await shows(second, 'after the failover');

  await click(page, 'Sign out analytics');
  await shows(second, 'Sign in with single sign-on');
  for (const master of running())
    expect(await outcome(api(master, 'GET /cluster', cookie!.value))).toMatch(/^401 the session was ended/);
  await click(page, 'Sign in with single sign-on');
  await shows(page, 'cannot be reached');
});
