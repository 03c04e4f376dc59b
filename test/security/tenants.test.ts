import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, openShuffle } from 'shoal';
import { expect, it, vi } from 'vitest';
import type { ControlChannel, Link, LinkListener } from '#common/control/channel';
import { encode } from '#common/protocol/messages';
import { systemRandom } from '#common/runtime/random';
import { provenChannel } from '#worker/control/proven-channel';
import { readMetric } from '#bench/rig/read-metric';
import { closedAfterTest, expectFailure, readTexts, writeMap } from '../sdk/fixture.ts';
import { restartMaster, restartWorker, startCluster } from '../support/cluster.ts';
import { shoal } from '../support/command.ts';
import { Secret } from '../support/credentials.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { rest, roundTrip, startSecure } from './fixture.ts';

it('runs a job from a secret and a token that the commands printed', async () => {
  const home = temporaryFolder();
  const file = join(home, 'secret');
  writeFileSync(file, (await shoal(home, ['secret'])).stdout);
  const cluster = await startCluster({ config: { 'rss.auth.secret.file': file } });
  const { stdout } = await shoal(home, ['token', '--user', 'alice', '--ttl', '1h'], {
    RSS_AUTH_SECRET_FILE: file,
  });
  const master = cluster.address;
  await expectFailure(() => connect({ master, name: 'job' }), 'UNAUTHENTICATED', /shoal token.*RSS_TOKEN/);
  expect(await roundTrip(closedAfterTest(await connect({ master, name: 'job', token: stdout })))).toEqual([
    'a record',
  ]);

  writeFileSync(join(home, 'in'), 'b\na\n');
  const sorted = await shoal(home, ['sort', 'in', '-o', 'out', '--master', master], { RSS_TOKEN: stdout });
  expect([sorted.code, readFileSync(join(home, 'out'), 'utf8')]).toEqual([0, 'a\nb\n']);
});

it('lets a job outlive its token, and restarts of the daemons', async () => {
  const { cluster, secret, join: joinAs } = await startSecure();
  const expiresAt = Date.now() + 3000;
  const token = secret.token('alice', { lifeMs: 3000 });
  const app = await joinAs('alice', { token });
  await sleep(expiresAt + 50 - Date.now());
  await expectFailure(() => joinAs('alice', { token }), 'UNAUTHENTICATED', 'the token expired at');

  const created = await app.createShuffle({ maps: 1, partitions: 1 });
  const shuffle = closedAfterTest(await openShuffle(structuredClone(created.handle)));
  await writeMap(shuffle, 0, [[0, 'kept']]);
  await restartMaster(cluster);
  for (const index of [0, 1]) await restartWorker(cluster, index, 'SIGTERM');
  expect(await readTexts(shuffle)).toEqual(['kept']);
});

it("keeps a handle to its own application, and each user's ids apart", async () => {
  const { cluster, secret, join: joinAs } = await startSecure();
  const apps = [
    await joinAs('alice', { id: 'a' }),
    await joinAs('alice', { id: 'b' }),
    await joinAs('bob', { id: 'a' }),
  ];
  const shuffles = await Promise.all(
    apps.map((app) => app.createShuffle({ maps: 1, partitions: 1, name: 'same' })),
  );
  const [first, ...others] = shuffles.map(({ handle }) => handle);
  for (const handle of others)
    await expectFailure(() => openShuffle({ ...handle, id: first!.id }), 'PERMISSION_DENIED', "another's");
  expect(await apps[2]!.shuffles()).toEqual([others[1]]);

  const master = cluster.address;
  const byOwner = closedAfterTest(
    await openShuffle({ id: first!.id }, { master, token: secret.token('alice') }),
  );
  expect(await writeMap(byOwner, 0, [[0, 'mine']])).toEqual({ won: true });

  const listed = async (token: string): Promise<string[]> => {
    const reply = await rest(cluster.master, '/api/v1/applications', token);
    const { applications } = (await reply.json()) as { applications: Record<string, string>[] };
    return applications.map(({ id, name }) => `${id}: ${name}`);
  };
  expect(await listed(secret.token('bob'))).toEqual(['a: job of bob']);
  expect(await listed(secret.token('root', { admin: true }))).toHaveLength(3);
  for (const path of ['/api/v1/status', '/api/v1/quotas'])
    expect(await (await rest(cluster.master, path, secret.token('bob'))).text()).not.toContain('alice');

  await apps[0]!.delete();
  await expectFailure(() => openShuffle(first!), 'NOT_FOUND');
});

it('changes the secret under a running job, with no revive', async () => {
  const { cluster, secret, join: joinAs } = await startSecure();
  const next = new Secret(temporaryFolder());
  const app = await joinAs('alice', { ttlMs: 8000 });
  const daemons = [cluster.master, ...cluster.workers];
  let reloads = 0;
  const step = async (lines: string[], forMs: number): Promise<void> => {
    writeFileSync(secret.file, lines.join('\n'));
    reloads++;
    for (const until = Date.now() + forMs; Date.now() < until; await sleep(50))
      expect(await roundTrip(app)).toEqual(['a record']);
    for (const daemon of daemons)
      await expect.poll(() => daemon.log.match(/reloaded the secrets/g)?.length).toBe(reloads);
  };
  await step([secret.text, next.text], 1500);
  await step([next.text, secret.text], 9000);
  await step([next.text], 2500);

  await expectFailure(() => joinAs('alice'), 'UNAUTHENTICATED', "not signed with this cluster's secret");
  expect(await roundTrip(await joinAs('alice', { token: next.token('alice') }))).toEqual(['a record']);
  expect(await readMetric(cluster.master, 'shoal_master_revives_total')).toBe(0);
  expect(cluster.master.log).not.toContain('worker disconnected');

  writeFileSync(secret.file, 'half writ');
  await expect.poll(() => cluster.master.log).toContain('keeping the secrets as before');
  expect(await roundTrip(app)).toEqual(['a record']);
});

it('heals a lost copy between workers that have proved themselves', async () => {
  const { cluster, command, join: joinAs } = await startSecure();
  const shuffle = await (await joinAs('alice')).createShuffle({ maps: 1, partitions: 1 });
  await writeMap(shuffle, 0, [[0, 'moved']]);
  await cluster.startWorker();
  expect(await command(['decommission', cluster.workers[0]!.address])).toMatchObject({ code: 0 });
  await cluster.workers[1]!.kill();
  expect(await readTexts(shuffle)).toEqual(['moved']);
});

it('refuses a worker or a master without the same secret', async () => {
  const { cluster } = await startSecure({ workers: 0 });
  const config = { 'auth.secret.file': new Secret(temporaryFolder()).file };
  await expect(cluster.startWorker(0, { config })).rejects.toThrow(
    "does not take this worker's rss.auth.secret.file",
  );

  const bare = await shoal(temporaryFolder(), [
    'worker',
    cluster.address,
    '--set',
    'worker.prometheus.metric.port=0',
  ]);
  expect(bare.stderr).toContain('this worker has no rss.auth.secret.file');

  const open = await startCluster({ workers: 0 });
  await expect(open.startWorker(0, { config })).rejects.toThrow('the master has no rss.auth.secret.file');
  expect(open.master.log).not.toContain('worker registered');
});

it('tells nothing to a master that only pretends to have the secret', async () => {
  const keyring = new Secret(temporaryFolder()).keyring;
  const replayed = { challenge: { nonce: '00', proof: keyring.prove('master', 'an earlier nonce') } };
  for (const command of [{ welcome: {} }, replayed]) {
    const sent: Uint8Array[] = [];
    const attach = (listener: LinkListener): Link => {
      queueMicrotask(() => listener.message(encode('Command', command)));
      return { send: (message) => void sent.push(message), close: () => undefined };
    };
    const impostor = { attach, call: vi.fn(), close: vi.fn() } as unknown as ControlChannel;
    const error = await new Promise((closed) => {
      const link = provenChannel(impostor, keyring, systemRandom).attach({ message: closed, closed });
      link.send(encode('WorkerMessage', { registration: {} }));
    });
    expect([String(error), sent]).toEqual([expect.stringContaining('has not proved the cluster secret'), []]);
  }
});

it('records admin actions, and refusals, as one line each', async () => {
  const { cluster, secret, command } = await startSecure({ workers: 0 });
  const mallory = 'mal\nlory"';
  expect((await command(['quota', '--user', 'x', '--bytes', '1g'], secret.token(mallory))).stderr).toContain(
    '--admin',
  );
  await command(['quota', '--user', 'x', '--bytes', '1g']);
  await command(['decommission', 'nobody']);
  const file = join(cluster.directory, 'master', 'audit.log');
  expect(
    readFileSync(file, 'utf8')
      .trim()
      .split('\n')
      .map((line): unknown => JSON.parse(line)),
  ).toMatchObject([
    { user: mallory, action: 'SetQuota', outcome: 'refused' },
    {
      user: 'root',
      action: 'SetQuota',
      outcome: 'allowed',
      request: { quota: { limits: { bytes: 2 ** 30 } } },
    },
    { user: 'root', action: 'Decommission', outcome: 'allowed' },
    { user: 'root', action: 'Decommission', outcome: 'failed' },
  ]);
});

it('does nothing that it cannot audit', async () => {
  const { command } = await startSecure({ workers: 0, config: { 'rss.audit.file': temporaryFolder() } });
  expect((await command(['quota', '--user', 'x', '--shuffles', '1'])).stderr).toContain(
    'cannot write the audit log',
  );
  expect((await command(['quota', '--json'])).stdout).not.toContain('"x"');
});

it('shows no secret, and keeps files to their owner', async () => {
  const {
    cluster,
    secret,
    command,
    join: joinAs,
  } = await startSecure({ config: { 'rss.worker.flush.maxAge': '50ms' } });
  const token = secret.token('root', { admin: true });
  const shuffle = await (await joinAs('root', { token })).createShuffle({ maps: 1, partitions: 1 });
  await writeMap(shuffle, 0, [[0, 'private']]);
  await shuffle.sync();
  const home = temporaryFolder();
  const env = { RSS_TOKEN: token, RSS_AUTH_SECRET_FILE: secret.file };
  const shown: unknown[] = [await command(['status', '--json'], token)];
  for (const args of [
    ['config'],
    ['config', '--json'],
    ['spark-conf'],
    ['config', '--set', `auth.token=${token}`],
  ])
    shown.push(await shoal(home, args, env));
  shown.push(await shoal(home, ['config'], { RSS_TOKEN: `Bearer ${token}` }));
  for (const daemon of [cluster.master, ...cluster.workers]) {
    for (const path of ['/api/v1/status', '/api/v1/applications', '/metrics'])
      shown.push(await (await rest(daemon, path, token)).text());
    shown.push(daemon.log);
  }
  const text = JSON.stringify(shown);
  expect(text).toContain('(hidden)');
  for (const hidden of [secret.text, token, (shuffle.handle as { credential?: string }).credential!])
    expect(text).not.toContain(hidden);

  const paths = [
    join(cluster.directory, 'master'),
    join(cluster.workerDirectories(0)[0]!, 'shoal-worker'),
  ].flatMap((top) => [
    top,
    ...readdirSync(top, { recursive: true, encoding: 'utf8' }).map((name) => join(top, name)),
  ]);
  expect(paths.some((path) => path.endsWith('.segment'))).toBe(true);
  expect(paths.filter((path) => statSync(path).mode & 0o077)).toEqual([]);
});

it('keeps the names that users choose as text', async () => {
  const name = '../x "q"\n<script>\u001b[2J=cmd';
  const { cluster, secret, command, join: joinAs } = await startSecure();
  const app = await joinAs(name, { id: name, name });
  const shuffle = await app.createShuffle({ maps: 1, partitions: 1, name });
  await writeMap(shuffle, 0, [[0, 'text']]);
  await shuffle.sync();
  for (const args of [['status'], ['quota', '--user', name, '--application', name, '--slots', '9']]) {
    const { stdout } = await command(args);
    expect(stdout).toContain('../x "q"\\u000a<script>\\u001b[2J=cmd');
    expect(stdout).not.toContain('\u001b');
  }
  const reply = await rest(cluster.master, '/api/v1/applications', secret.token(name));
  expect(reply.headers.get('x-content-type-options')).toBe('nosniff');
  expect(await reply.json()).toMatchObject({ applications: [{ id: name, name, user: name }] });
  expect(await (await rest(cluster.master, '/metrics')).text()).not.toContain('script>');
  expect(readdirSync(cluster.directory, { recursive: true }).join()).not.toContain('script');
  for (const line of cluster.master.log.trim().split('\n')) expect(JSON.parse(line)).toHaveProperty('msg');
});
