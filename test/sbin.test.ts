import { spawn } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { cleanEnvironment, isAlive, ROOT, run, shoal } from './support/command.ts';
import { freePort } from './support/ports.ts';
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

test.each([
  ['a pid', (pid: number) => String(pid)],
  ['a pid and the time of its start', (pid: number) => `${pid}-1-00000000`],
])('a lock that names %s, which is now another process, blocks no start', async (_what, holder) => {
  const { home, script } = await installation();
  const bystander = spawn('sleep', ['60']);
  onTestFinished(() => void bystander.kill());
  mkdirSync(join(home, 'pids'));
  symlinkSync(holder(bystander.pid!), join(home, 'pids', 'shoal-master-1.lock'));

  const starts = await Promise.all([1, 2, 3, 4].map(() => script('start-master.sh')));
  const refused = starts.filter(({ code }) => code !== 0).map(({ stderr }) => stderr);
  expect(refused).toEqual(Array(3).fill(expect.stringMatching(/being started|already running/)));
  expect((await script('stop-master.sh')).stdout).toContain('Stopped master');
  expect([isAlive(bystander.pid!), readdirSync(join(home, 'pids'))]).toEqual([true, []]);
});

test('--config counts wherever it stands, and so does a log file', async () => {
  const { home, script } = await installation();
  const other = join(home, 'other conf');
  cpSync(join(home, 'conf'), other, { recursive: true });
  writeFileSync(join(other, 'rss-env.sh'), 'RSS_PID_DIR="$RSS_HOME/other pids"\r\n\r\nrole=none\r\n');
  onTestFinished(async () => void (await script('rss-daemon.sh', ['--config', other, 'stop', 'master'])));

  const log = ['--log-file', join(home, 'own.log')];
  expect(await script('start-master.sh', [...log, `--config=${other}`])).toMatchObject({ code: 0 });
  expect(readFileSync(join(home, 'own.1.log'), 'utf8')).toContain('"msg":"ready"');
  const pid = Number(readFileSync(join(home, 'other pids', 'shoal-master-1.pid'), 'utf8'));
  expect((await script('rss-daemon.sh', ['status', '--config', other, 'master'])).code).toBe(0);
  expect((await script('rss-daemon.sh', ['stop', 'master', '--config', other])).code).toBe(0);
  expect(isAlive(pid)).toBe(false);
});

test.each([
  ['stop-master.sh', ['--conf', 'a.conf'], 'does not take "--conf"'],
  ['stop-worker.sh', ['1', '2'], 'does not take "2"'],
  ['stop-worker.sh', ['rss://127.0.0.1:1'], 'does not take "rss://'],
  ['rss-daemon.sh', ['status', 'master', 'worker'], 'does not take "worker"'],
  ['stop-master.sh', ['--config'], '--config needs a folder'],
  ['stop-master.sh', ['--config', '/', '--config', '/'], '--config is given twice'],
  ['stop-all.sh', ['--timeout', '1s'], '--timeout is for restart'],
  ['stop-master.sh', ['--for-good'], 'does not take "--for-good"'],
  ['stop-worker.sh', ['--quick', '--for-good'], 'either --quick or --for-good'],
  ['stop-all.sh', ['--quick', '--for-good'], 'cannot be used with'],
  ['restart-all.sh', ['--for-good'], '--for-good is for stop'],
])('%s %j is refused', async (name, args, message) => {
  const { script } = await installation();
  expect(await script(name, args)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});

test.each([
  ['stop-worker.sh', [], 'SIGTERM'],
  ['stop-worker.sh', ['--quick'], 'SIGINT'],
  ['stop-worker.sh', ['1', '--for-good'], 'SIGUSR2'],
  ['stop-all.sh', [], 'SIGINT'],
  ['stop-all.sh', ['--for-good'], 'SIGUSR2'],
  ['restart-all.sh', [], 'SIGINT'],
])('%s %j sends a worker %s', async (name, args, signal) => {
  const { home, script } = await installation();
  for (const start of ['start-master.sh', 'start-worker.sh']) expect((await script(start)).code).toBe(0);
  expect((await script(name, args)).code).toBe(0);
  const log = readFileSync(join(home, 'logs', 'shoal-worker-1.1.log'), 'utf8');
  expect(new Set(log.match(/SIG[A-Z0-9]+/g))).toEqual(new Set([signal]));
});

test('an rss-env.sh with a syntax error is not half obeyed', async () => {
  const { home, script } = await installation();
  writeFileSync(join(home, 'conf', 'rss-env.sh'), 'RSS_SSH_OPTS="-p 22\nRSS_PID_DIR=$RSS_HOME/elsewhere\n');
  expect(await script('stop-master.sh')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('rss-env.sh is not a valid script'),
  });
});

test('rss-env.sh sees the instance of each worker, and a restart stops no daemon that could not start', async () => {
  const { home, script } = await installation();
  const lines = [
    'WORKER_INSTANCE=2',
    'RSS_WORKER_BASE_DIRS="$RSS_HOME/disk$WORKER_INSTANCE"',
    'if [ "$WORKER_INSTANCE" = 2 ]; then RSS_PID_DIR="$RSS_HOME/second"; fi',
  ];
  writeFileSync(join(home, 'conf', 'rss-env.sh'), `${lines.join('\n')}\n`);
  const pidFiles = ['pids/shoal-master-1.pid', 'pids/shoal-worker-1.pid', 'second/shoal-worker-2.pid'];
  const pids = (): number[] => pidFiles.map((file) => Number(readFileSync(join(home, file), 'utf8')));

  expect(await script('start-all.sh')).toMatchObject({ code: 0 });
  const before = pids();
  expect(await script('restart-all.sh')).toMatchObject({ code: 0 });
  const after = pids();
  expect([before.filter(isAlive), after.filter(isAlive)]).toEqual([[], after]);
  expect(readdirSync(home).filter((name) => name.startsWith('disk'))).toEqual(['disk1', 'disk2']);
  expect((await script('rss-daemon.sh', ['status', 'worker'], { WORKER_INSTANCE: '1' })).stdout).toBe(
    `worker is running (pid ${after[1]})\n`,
  );

  appendFileSync(join(home, 'conf', 'rss-env.sh'), 'RSS_MASTER_MEMORY=plenty\n');
  expect(await script('restart-all.sh')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('RSS_MASTER_MEMORY is "plenty"'),
    stderr: expect.stringContaining('leaves 3 daemons untouched'),
  });
  expect(after.filter(isAlive)).toEqual(after);
}, 120_000);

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
