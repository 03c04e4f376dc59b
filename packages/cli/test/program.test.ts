import { copyFileSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, run, shoal } from '../../../test/support/command.ts';
import { Secret } from '../../../test/support/credentials.ts';
import { temporaryFolder } from '../../../test/support/temporary-folder.ts';

test('--help lists every command, and --version is that of the package', async () => {
  const home = temporaryFolder();
  const help = await shoal(home, ['--help']);
  expect(help.code).toBe(0);
  for (const command of [
    'master',
    'worker',
    'config',
    'status',
    'decommission',
    'spark-conf',
    'migrate',
    'sort',
    'bench',
  ]) {
    expect(help.stdout).toMatch(new RegExp(`^  ${command} `, 'm'));
  }
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')) as { version: string };
  expect(await shoal(home, ['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test.each([
  [['statsu'], 2, /unknown command 'statsu'.*status/],
  [['config', '--jsn'], 2, /unknown option '--jsn'/],
  [['config', '--set', 'nothing'], 2, /Expected KEY=VALUE/],
  [['decommission'], 2, /missing required argument 'worker'/],
  [
    ['config', '--conf', 'a.conf', '--conf', 'b.conf'],
    2,
    /--conf is given twice, as "a.conf" and as "b.conf"/,
  ],
  [['config', '--set', 'rpc.timeout=1s', '--set', 'rpc.timeout=2s'], 2, /--set gives rpc\.timeout twice/],
  [['config', '--set', 'rpc.timeout=1s', '--set', 'rss.rpc.timeout=2s'], 2, /gives rss\.rpc\.timeout twice/],
  [['config', '--set', 'rss.worker.timout=1s'], 2, /unknown setting .* the nearest is rss\.worker\.timeout/],
  [['list', 'shuffles', '--application', ''], 2, /--application is empty/],
  [['quota', '--user', 'me', '--application', '', '--bytes', '1g'], 2, /--application is empty/],
  [['status', '--master', '127.0.0.1:1', '--set', 'master.address=127.0.0.1:2'], 2, /master is given twice/],
  [['hosts', 'status', '--timeout', '1s'], 2, /--timeout is for restart/],
  [['config', '--set', 'rss.master.address=9097'], 1, /"9097": expected HOST or HOST:PORT/],
  [['config', '--conf', 'absent.conf'], 1, /absent\.conf: ENOENT/],
  [['worker', 'rss://host:port'], 1, /"rss:\/\/host:port" is not a master's address/],
])('%j fails with one line', async (args, code, message) => {
  const outcome = await shoal(temporaryFolder(), args);
  expect(outcome).toEqual({ code, stdout: '', stderr: expect.stringMatching(/^shoal: .*\n$/) });
  expect(outcome.stderr).toMatch(message);
});

test('config --json gives values in bytes and milliseconds, with warnings apart', async () => {
  const home = temporaryFolder();
  writeFileSync(join(home, 'a.conf'), 'rss.push.memory 1g\nrss.wroker.timeout 1s\n');
  const args = ['config', '--json', '--properties-file', 'a.conf', '--set', 'rss.master.port=1'];
  const { code, stdout, stderr } = await shoal(home, args, { RSS_WORKER_TIMEOUT: '5m' });
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    'rss.push.memory': { value: 2 ** 30, source: join(home, 'a.conf') },
    'rss.worker.timeout': { value: 300_000, source: 'environment' },
    'rss.master.address': { value: '127.0.0.1:1', source: '--set' },
    'rss.bind.host': { value: null, source: 'default' },
  });
  expect(stderr).toMatch(/^shoal: warning: .*the nearest is rss\.worker\.timeout\n$/);
});

test.each(['rss-defaults.conf', 'rss.yaml'])(
  'the template of %s is valid, also uncommented',
  async (name) => {
    const home = temporaryFolder();
    copyFileSync(join(ROOT, 'conf', `${name}.template`), join(home, name));
    const uncommented = readFileSync(join(home, name), 'utf8').replace(/# (?=rss\.|base\.dirs)/g, '');
    writeFileSync(join(home, name), uncommented);
    const asClient = await shoal(home, ['config', '--role', 'client'], { RSS_CONF_DIR: home });
    expect(asClient).toMatchObject({ code: 0, stderr: '' });
    // A daemon also reads the files that are named, and Node cannot make a certificate.
    const usable = uncommented
      .replace(/^rss\.tls\..*/gm, '')
      .replace('/etc/shoal/secret', new Secret(home).file);
    writeFileSync(join(home, name), usable);
    expect(await shoal(home, ['config'], { RSS_CONF_DIR: home })).toEqual({
      code: 0,
      stdout: expect.stringMatching(/^rss\.worker\.base\.dirs +\/mnt\/disk1,\/mnt\/disk2 /m),
      stderr: '',
    });
  },
);

test('a checkout that is not built says so', async () => {
  const checkout = temporaryFolder();
  cpSync(join(ROOT, 'bin'), join(checkout, 'bin'), { recursive: true });
  const { code, stderr } = await run(process.execPath, [join(checkout, 'bin', 'shoal'), '--version']);
  expect({ code, stderr }).toEqual({
    code: 1,
    stderr: `shoal: not built yet: run "npm ci" in ${checkout}\n`,
  });
});
