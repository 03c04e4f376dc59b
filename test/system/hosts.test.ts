import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'shoal';
import { expect, onTestFinished, test } from 'vitest';
import { underLoad } from '../operating/fixture.ts';
import { Secret } from '../support/credentials.ts';
import { background, holdPort, isAlive, ROOT, run, shoal } from '../support/command.ts';
import { freePort } from '../support/ports.ts';
import { groupConfig, privateHost } from '../support/group-cluster.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { Tmpfs } from '../support/tmpfs.ts';

/** Gives the flags with which ssh reaches it. */
async function startSshd(folder: string, hosts: string[]): Promise<string> {
  const port = await freePort();
  for (const key of ['host', 'user'])
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(folder, key)]);
  const settings = [
    `Port ${port}`,
    ...hosts.map((host) => `ListenAddress ${host}`),
    `HostKey "${folder}/host"`,
    `AuthorizedKeysFile "${folder}/user.pub"`,
  ];
  writeFileSync(
    join(folder, 'sshd_config'),
    [...settings, 'StrictModes no', 'PidFile none', 'PasswordAuthentication no'].join('\n'),
  );
  mkdirSync('/run/sshd', { recursive: true });
  const sshd = background('/usr/sbin/sshd', ['-D', '-e', '-f', join(folder, 'sshd_config')]);
  await expect.poll(() => sshd.output().match(/Server listening/g)).toHaveLength(hosts.length);
  return `-F none -p ${port} -i '${folder}/user' -o 'UserKnownHostsFile="${folder}/known"' -o StrictHostKeyChecking=accept-new`;
}

test('the scripts start a group over ssh, restart it under load with no failure, and stop it', async () => {
  const home = temporaryFolder();
  const masters = [privateHost(), privateHost(), privateHost()];
  const [workers, absent] = [[masters[0]!, privateHost()], privateHost()];
  const secret = new Secret(home);
  const settings = {
    ...groupConfig(masters),
    'auth.secret.file': secret.file,
    'worker.base.dir.number': 0,
    'worker.flush.queue.capacity': 32,
  };
  const write = (name: string, ...lines: string[]): void =>
    writeFileSync(join(home, 'conf', name), lines.join('\n'));
  mkdirSync(join(home, 'conf'));
  write('rss-defaults.conf', ...Object.entries(settings).map(([key, value]) => `rss.${key} ${value}`));
  // All these hosts share a disk and their addresses, so each takes its own from the connection.
  write(
    'rss-env.sh',
    'read -r _ _ here _ <<<"$SSH_CONNECTION"',
    'if [ -n "$here" ]; then',
    '  RSS_CONF_DIR="$RSS_HOME/conf" RSS_HOME="$RSS_HOME/$here" RSS_BIND_HOST=$here',
    ...masters.map((host, index) => `  if [ "$here" = ${host} ]; then RSS_HA_NODE_ID=n${index}; fi`),
    'fi',
  );
  const token = secret.token('root', { admin: true });
  const env = {
    RSS_HOME: home,
    RSS_TOKEN: token,
    SSH_CONNECTION: '',
    RSS_SSH_OPTS: await startSshd(home, [...masters, workers[1]!]),
  };
  const script = (name: string, ...args: string[]) =>
    run(join(ROOT, 'sbin', name), args, { env, timeoutMs: 300_000 });
  const pidFiles = [
    ...masters.map((host) => `${host}/pids/shoal-master-1.pid`),
    ...workers.map((host) => `${host}/pids/shoal-worker-1.pid`),
  ];
  const pids = (): number[] => pidFiles.map((file) => Number(readFileSync(join(home, file), 'utf8')));
  onTestFinished(async () => void (await script('stop-all.sh')));

  write('hosts', '[master]', ...masters, '[worker]', ...workers, absent);
  const started = await script('start-all.sh');
  expect(started).toMatchObject({
    code: 1,
    stderr: `shoal: 5 of 6 daemons running; not the worker on ${absent}\n`,
  });
  expect(started.stdout).toMatch(new RegExp(`^${absent}: FAILED .*Connection refused`, 'm'));
  for (const host of workers) expect(started.stdout).toContain(`${host}: Started worker`);
  write('hosts', '[master]', ...masters, '[worker]', ...workers);
  expect(await script('start-all.sh')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/(already running[^]*){5}5 of 5/),
  });

  const before = pids();
  await underLoad(await connect({ master: masters.join(), name: 'load', token }), async (jobs) => {
    expect(await script('restart-all.sh')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Restarted 5 daemons'),
    });
    await jobs.finishRounds(0);
  });
  const after = pids();
  expect([before.filter(isAlive), after.filter(isAlive)]).toEqual([[], after]);

  process.kill(after.at(-1)!, 'SIGKILL');
  expect(await script('restart-all.sh', '--timeout', '1s')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('is unreachable'),
  });
  expect(await script('stop-all.sh')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('5 of 5 daemons stopped'),
  });
  expect(after.filter(isAlive)).toEqual([]);
});

test('over ssh, each worker of a host gets its own instance, whatever number rss-env.sh sets', async () => {
  const [home, host] = [temporaryFolder(), privateHost()];
  mkdirSync(join(home, 'conf'));
  writeFileSync(join(home, 'conf', 'hosts'), `[worker]\n${host}\n`);
  const lines = ['WORKER_INSTANCE=2', 'RSS_PID_DIR="$RSS_HOME/pids-$WORKER_INSTANCE"'];
  writeFileSync(join(home, 'conf', 'rss-env.sh'), lines.join('\n'));
  const env = { RSS_HOME: home, RSS_SSH_OPTS: await startSshd(home, [host]) };
  expect(await run(join(ROOT, 'sbin', 'stop-all.sh'), [], { env })).toMatchObject({ code: 0 });
  expect(readdirSync(home).filter((name) => name.startsWith('pids'))).toEqual(['pids-1', 'pids-2']);
});

test('the scripts start and stop a master whose pids and logs are on a full disk', async () => {
  const [home, disk, taken] = [temporaryFolder(), new Tmpfs(1), await holdPort()];
  const env = {
    RSS_HOME: home,
    RSS_PID_DIR: disk.path,
    RSS_LOG_DIR: disk.path,
    RSS_MASTER_PORT: String(taken.port),
    RSS_MASTER_PROMETHEUS_METRIC_PORT: '0',
  };
  const script = (name: string) => run(join(ROOT, 'sbin', name), [], { env });
  onTestFinished(() => script('stop-master.sh').then(() => disk.remove()));
  disk.fill();
  // A daemon that fails must exit, although it cannot log why.
  expect(await script('start-master.sh')).toMatchObject({ code: 1 });
  taken.release();
  expect(await script('start-master.sh')).toMatchObject({ code: 0 });
  expect(await shoal(home, ['status'], env)).toMatchObject({ code: 0 });
  expect((await script('stop-master.sh')).stdout).toContain('Stopped master');
});

test.each(['master', 'worker'])("systemd accepts the %s's unit", async (role) => {
  const unit = join(ROOT, 'deploy', 'systemd', `shoal-${role}.service`);
  expect(await run('systemd-analyze', ['verify', unit])).toEqual({ code: 0, stdout: '', stderr: '' });
});
