import { spawn } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { once } from 'node:events';
import { get } from 'node:https';
import { connect as dial } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { readTexts } from '../sdk/fixture.ts';
import { run } from '../support/command.ts';
import { Authority, Secret } from '../support/credentials.ts';
import { etcdPidOf, groupConfig, privateHost } from '../support/group-cluster.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { prepareGroup } from './fixture.ts';
import { startGuardedGroup } from './guarded-group.ts';

const RAFT_PORT = 9872;

it('runs a group with a secret and mutual TLS, through a lost disk and a takeover', async () => {
  const { group, tls, token, shuffle } = await startGuardedGroup();

  const [ca, cert, key] = (['ca', 'cert', 'key'] as const).map((name) =>
    readFileSync(tls[`tls.${name}.file`]),
  );
  const ask = async (index: number, path: string): Promise<Record<string, unknown>> => {
    const where = {
      host: group.hosts[index],
      port: group.masters[index]!.httpPort,
      servername: 'shoal.example',
    };
    const request = get({
      ...where,
      path,
      ca,
      cert,
      key,
      headers: { authorization: `Bearer ${token}` },
      agent: false,
    });
    return (await json(((await once(request, 'response')) as [IncomingMessage])[0])) as Record<
      string,
      unknown
    >;
  };
  const roles = [];
  for (const index of group.hosts.keys()) {
    expect(await ask(index, '/api/v1/applications')).toMatchObject({ applications: [{ name: 'guarded' }] });
    roles.push((await ask(index, '/api/v1/status')).role);
  }
  const leader = roles.indexOf('leader');
  const follower = (leader + 1) % 3;
  await group.masters[follower]!.kill();
  rmSync(group.homeOf(follower), { recursive: true });
  await group.startMaster(follower);
  await expect.poll(async () => (await ask(follower, '/api/v1/status')).role).toBe('follower');
  await group.masters[leader]!.kill();
  expect(await readTexts(shuffle)).toEqual(['kept']);
});

it('leaves no way to etcd around the secret', async () => {
  const folder = temporaryFolder();
  const group = await prepareGroup({ config: { 'auth.secret.file': new Secret(folder).file } });
  await Promise.all([0, 1].map((index) => group.startMaster(index)));
  const host = group.hosts[0]!;

  const { stdout } = await run('ss', ['--listening', '--tcp', '--processes']);
  expect(stdout).toContain(`pid=${group.masters[0]!.pid},`);
  expect(stdout).not.toContain(`pid=${etcdPidOf(group.masters[0]!.pid)},`);
  const request = 'GET /members HTTP/1.0\r\n\r\n';
  for (const opening of ['', 'shoal-raft/1 00\n\n', 'shoal-raft/1 00\nforged\n']) {
    const socket = dial(RAFT_PORT, host);
    let heard = '';
    socket.on('data', (bytes) => (heard += String(bytes))).write(opening + request);
    await new Promise((resolve) => socket.on('error', resolve).on('close', resolve));
    expect(heard).not.toContain('HTTP');
  }

  const own = {
    ...groupConfig(group.hosts),
    'ha.node.id': 'n2',
    'auth.secret.file': new Secret(folder, 'other').file,
  };
  const outsider = await group.startMaster(2, own);
  await expect.poll(() => outsider.log).toContain('the masters differ in their secret');
  expect((await fetch(`${outsider.httpUrl}/readyz`)).status).toBe(503);
});

it('reaches an existing etcd that asks for a certificate', async () => {
  const folder = temporaryFolder();
  const host = privateHost();
  const files = new Authority(folder).issue('etcd', `IP:${host}`);
  const flags = {
    'listen-client-urls': `https://${host}:2379`,
    'advertise-client-urls': `https://${host}:2379`,
    'listen-peer-urls': `http://${host}:2380`,
    'cert-file': files['tls.cert.file'],
    'key-file': files['tls.key.file'],
    'trusted-ca-file': files['tls.ca.file'],
    'client-cert-auth': true,
  };
  const etcd = spawn(
    'etcd',
    Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    { cwd: folder, stdio: 'ignore' },
  );
  const closed = once(etcd, 'close');
  onTestFinished(async () => void (etcd.kill('SIGKILL') && (await closed)));
  const ha = { 'ha.enable': true, 'ha.service.id': 'test', 'ha.etcd.endpoints': flags['listen-client-urls'] };
  const group = await prepareGroup({ masters: 1, config: { ...ha, ...files, 'tls.enabled': false } });
  await group.startMaster(0);
  expect(await group.settled()).toBe(0);
});
