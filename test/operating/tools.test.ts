import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readHosts } from '../../packages/cli/src/deploy/hosts-file.ts';
import type { Finding } from '../../packages/cli/src/doctor/finding.ts';
import { EXECUTABLE } from '#common/installation';
import { startSecure } from '../security/fixture.ts';
import { cleanEnvironment, shoal } from '../support/command.ts';
import { freePort } from '../support/ports.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

test('shoal plan does the sums, and prints a settings file', async () => {
  const home = temporaryFolder();
  const plan = (...more: string[]) =>
    shoal(home, ['plan', ...'--workers 5 --disks 10 --memory 20GiB --mappers 8192'.split(' '), ...more]);
  expect(JSON.parse((await plan('--network', '20%', '--json')).stdout)).toMatchObject({
    queueCapacity: 6553,
    slotsPerWorker: 65_530,
    maxReqsInFlight: 160,
  });
  writeFileSync(join(home, 'planned.conf'), (await plan()).stdout);
  expect(await shoal(home, ['config', '--conf', 'planned.conf'])).toMatchObject({
    stdout: expect.stringMatching(/maxReqsInFlight +160 [^]*flush\.queue\.capacity +6553 /),
    stderr: '',
  });
  expect((await plan('--network', '0.2')).stderr).toContain('a percentage from 17 to 90');
  expect((await plan('--memory', '2m')).stderr).toContain('each disk needs a pool of 256k');
});

test('shoal doctor tries each worker, names one whose advertised address is wrong, and leaves nothing', async () => {
  const { cluster, command } = await startSecure();
  const examine = async (...more: string[]) => {
    const { code, stdout } = await command(['doctor', '--json', ...more]);
    const { findings } = JSON.parse(stdout) as { findings: Finding[] };
    const having = (wanted: string) =>
      Object.fromEntries(
        findings.filter(({ result }) => result === wanted).map(({ check, detail }) => [check, detail]),
      );
    return { code, ok: having('ok'), warned: having('warning'), failed: having('failed') };
  };
  const sound = await examine();
  expect([sound.code, sound.failed]).toEqual([0, {}]);
  for (const { address } of cluster.workers)
    expect(sound.ok[`shuffle through ${address}`]).toContain('written, synced and read');

  const stray = await cluster.startWorker(2, {
    config: { 'advertise.host': '127.0.0.2' },
    wrapper: ['sh', '-c', 'ulimit -n 512; exec "$@"', 'sh'],
  });
  const file = join(cluster.directory, 'a file');
  writeFileSync(file, '');
  const sick = await examine('--set', `rss.worker.base.dirs=${file}/disk`, '--set', 'rss.worker.timeot=1s');
  expect(sick).toMatchObject({
    code: 1,
    warned: {
      settings: expect.stringContaining('the nearest is rss.worker.timeout'),
      [`descriptors of worker ${stray.address}`]: expect.stringContaining('only 512 open files'),
    },
    failed: {
      [`directory ${file}/disk`]: `${file} is not a directory`,
      [`worker ${stray.address}`]: expect.stringContaining('cannot be reached from here'),
      [`shuffle through ${stray.address}`]: expect.stringContaining(stray.address),
    },
  });
  expect(sick.ok).toHaveProperty([`shuffle through ${cluster.workers[0]!.address}`]);
  expect(JSON.parse((await command(['list', 'applications', '--json'])).stdout)).toMatchObject({ total: 0 });
});

test('shoal local stays up until Ctrl-C, and shoal health sees it', async () => {
  const [home, scratch] = [temporaryFolder(), temporaryFolder()];
  const ports = [
    '--set',
    `rss.master.prometheus.metric.port=${await freePort()}`,
    '--set',
    'rss.master.port=0',
  ];
  const local = spawn(process.execPath, [EXECUTABLE, 'local', '--workers', '1', ...ports], {
    env: { ...cleanEnvironment(), TMPDIR: scratch },
  });
  onTestFinished(() => void local.kill());
  const [, page, master] = /^Console: (\S+)\nMaster: +(\S+)/.exec(String(await once(local.stdout, 'data')))!;
  expect(await (await fetch(page!)).text()).toContain('<title>Shoal</title>');
  expect((await shoal(home, ['overview', '--master', master!])).stdout).toMatch(
    /1 of 1 worker active[^]*new data has one copy/,
  );
  const health = () => shoal(home, ['health', 'master', ...ports, '--set', 'rss.bind.host=127.0.0.1']);
  expect(await health()).toMatchObject({ code: 0, stdout: 'ready\n' });
  local.kill('SIGINT');
  expect(await once(local, 'exit')).toEqual([0, null]);
  expect(readdirSync(scratch)).toEqual([]);
  expect(await health()).toMatchObject({ code: 1, stderr: expect.stringContaining('no daemon answers') });
});

function hostsIn(text: string | Buffer, warnings: string[] = []) {
  const file = join(temporaryFolder(), 'hosts');
  writeFileSync(file, text);
  return readHosts(file, (warning) => void warnings.push(warning));
}

test('conf/hosts is read as people type it', () => {
  const warnings: string[] = [];
  const text =
    '\uFEFF# ours\r\n[ Masters ]\r\n\tm1.example # first\r\n\r\n[worker]\r\nshoal@w1\u00A0\r\nfd00::2\r\nSHOAL@W1';
  expect(hostsIn(text, warnings)).toEqual({ master: ['m1.example'], worker: ['shoal@w1', 'fd00::2'] });
  expect(warnings).toEqual([expect.stringContaining('line 8: SHOAL@W1 is listed twice')]);
});

test.each([
  ['w1\n[worker]', /line 1: "w1" stands before/],
  ['[slaves]\nw1', /is no section/],
  ['[worker]\nw1 w2', /line 2: .* one HOST or USER@HOST on each line/],
  ['[worker]\n-oProxyCommand=x', /is no host/],
  ['[worker]\nw1:22', /has a port/],
  ['[worker]\n', /lists no host/],
  [Buffer.from('[worker]\nw1', 'utf16le'), /not UTF-16/],
])('conf/hosts with %j is refused', (text, message) => {
  expect(() => hostsIn(text)).toThrow(message);
});
