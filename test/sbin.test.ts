import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { cleanEnvironment, freePort, isAlive, ROOT, run, shoal } from './support/command.ts';
import { temporaryFolder } from './support/temporary-folder.ts';

/** An `RSS_HOME` with ports of its own, whose daemons end with the test. */
async function installation() {
  const home = temporaryFolder();
  mkdirSync(join(home, 'conf'));
  const settings = `
    rss.master.port ${await freePort()}
    rss.master.prometheus.metric.port 0
    rss.worker.prometheus.metric.port 0
    rss.worker.base.dir.number 0`;
  writeFileSync(join(home, 'conf', 'rss-defaults.conf'), settings);
  const script = (name: string, args: string[] = [], env = {}) =>
    run(join(ROOT, 'sbin', name), args, { env: { RSS_HOME: home, ...env } });
  onTestFinished(async () => {
    for (const daemon of ['worker 2', 'worker 1', 'master'])
      await script('rss-daemon.sh', ['stop', ...daemon.split(' ')]);
  });
  const pidFile = (name: string): string => join(home, 'pids', `shoal-${name}.pid`);
  return { home, script, pidFile, pid: (name: string) => Number(readFileSync(pidFile(name), 'utf8')) };
}

test('the scripts start a master and two workers, and stop them', async () => {
  const { home, script, pid } = await installation();
  expect(await script('start-master.sh')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Started master'),
  });
  const instances = [{}, { WORKER_INSTANCE: '2' }];
  const starts = await Promise.all(instances.map((env) => script('start-worker.sh', [], env)));
  expect(starts).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect((await shoal(home, ['status'])).stdout).toContain('2 workers');
  expect(readdirSync(join(home, 'data'))).toEqual(['master', 'worker', 'worker-2']);
  expect(readFileSync(join(home, 'logs', 'shoal-worker-2.1.log'), 'utf8')).toContain('"msg":"ready"');

  expect(await script('start-master.sh')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already running'),
  });
  expect((await script('rss-daemon.sh', ['status', 'master'])).code).toBe(0);

  const pids = ['master-1', 'worker-1', 'worker-2'].map(pid);
  for (const env of instances) expect((await script('stop-worker.sh', [], env)).code).toBe(0);
  expect((await script('stop-master.sh')).code).toBe(0);
  expect(pids.filter(isAlive)).toEqual([]);
  expect(readdirSync(join(home, 'pids'))).toEqual([]);
  expect((await script('rss-daemon.sh', ['status', 'master'])).code).toBe(3);
});

test.each([
  ['RSS_WORKER_OFFHEAP_MEMORY=1m', /the buffer pool needs/],
  ['RSS_WORKER_MEMORY=plenty', /RSS_WORKER_MEMORY is "plenty"/],
  ['RSS_WORKER_NODE_OPTS="--no-warnings --no-such-flag"', /bad option: --no-such-flag/],
  ['RSS_LOG_DIR=/dev/null/logs', /cannot write to RSS_LOG_DIR/],
])('with %s in rss-env.sh, a start prints why it failed', async (line, message) => {
  const { home, script, pidFile } = await installation();
  writeFileSync(join(home, 'conf', 'rss-env.sh'), `${line}\n`);
  expect(await script('start-worker.sh')).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(message),
  });
  expect(existsSync(pidFile('worker-1'))).toBe(false);
});

test('a stale pid file costs no other process its life, and blocks no start', async () => {
  const { home, script, pidFile } = await installation();
  const bystander = spawn('sleep', ['60']);
  onTestFinished(() => void bystander.kill());
  mkdirSync(join(home, 'pids'));

  writeFileSync(pidFile('master-1'), `${bystander.pid}\n`);
  expect(await script('stop-master.sh')).toMatchObject({ code: 0, stdout: 'master is not running\n' });
  writeFileSync(pidFile('master-1'), `${bystander.pid}\n`);
  expect((await script('start-master.sh')).code).toBe(0);
  expect(isAlive(bystander.pid!)).toBe(true);
});

test('with RSS_NO_DAEMONIZE the script becomes the daemon, which the stop script finds', async () => {
  const { home, script, pid } = await installation();
  const env = { ...cleanEnvironment(), RSS_HOME: home, RSS_NO_DAEMONIZE: '1' };
  const master = spawn(join(ROOT, 'sbin', 'start-master.sh'), { env });
  onTestFinished(() => void master.kill('SIGKILL'));
  let log = '';
  master.stderr.on('data', (text) => (log += String(text)));
  await expect.poll(() => log).toContain('"msg":"ready"');
  expect(pid('master-1')).toBe(master.pid);
  await script('stop-master.sh');
  await expect.poll(() => master.exitCode).toBe(0);
});

test('with no hosts file, the scripts for all use this machine', async () => {
  const { home, script, pid } = await installation();
  const env = { WORKER_INSTANCE: '2' };
  expect(await script('start-all.sh', [], env)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('3 of 3 daemons running'),
  });
  expect((await shoal(home, ['status'])).stdout).toContain('2 workers');
  const pids = ['master-1', 'worker-1', 'worker-2'].map(pid);
  expect((await script('stop-all.sh', [], env)).code).toBe(0);
  expect(pids.filter(isAlive)).toEqual([]);
});
