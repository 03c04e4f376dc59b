import { statSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shoal } from '../../../../test/support/command.ts';
import { migrate, type Migration, settingLines } from './fixture.ts';

function migrateKeys(...lines: string[]): Promise<Migration> {
  return migrate({ 'celeborn-defaults.conf': lines.map((line) => `celeborn.${line}`) });
}

const settingsOf = ({ files }: Migration): string[] => settingLines(files['rss-defaults.conf']);

test('values are read as Celeborn reads them', async () => {
  const migration = await migrateKeys(
    'master.endpoints localhost',
    'master.heartbeat.worker.timeout 90000',
    'application.heartbeat.timeout 5M',
    'worker.register.timeout 2000000us',
    'worker.storage.disk.reserve.size 5',
    'client.push.buffer.max.size=128Ki',
    'shuffle.writer: SORT',
    'metrics.enabled FALSE',
  );
  expect(settingsOf(migration)).toEqual([
    'rss.master.address localhost:9097',
    'rss.worker.timeout 90s',
    'rss.application.timeout 5min',
    'rss.register.worker.timeout 2s',
    'rss.disk.space.safe.watermark.size 5b',
    'rss.push.data.buffer.size 128k',
    'rss.shuffle.writer.mode sort',
    'rss.metrics.system.enable false',
  ]);
});

test('each key gets its verdict, and only one that carries over is written', async () => {
  const verdicts: [line: string, verdict: RegExp][] = [
    ['master.heartbeat.worker.timeout 1s', /^carried over: rss.worker.timeout 1s$/],
    ['worker.heartbeat.timeout 2s', /^not needed: celeborn.master.heartbeat.worker.timeout overrides it/],
    ['worker.fetch.io.threads 64', /^not needed: .*Netty/],
    ['master.ha.node.1.host a', /^not needed: celeborn.master.ha.enabled is not true/],
    ['storage.availableTypes SSD,HDD', /^not needed/],
    ['columnarShuffle.enabled true', /^unsupported/],
    ['client.push.buffer.max.size 16m', /^unsupported: .* from 1k to 4m, not "16m"/],
    ['worker.storage.dirs ${env:DISKS}', /^unsupported: .*set rss.worker.base.dirs/],
    ['quota.user.diskBytesWritten 1t', /^unsupported: only a token tells users apart/],
    ['client.spark.shuffle.fallback.policy NEVER', /^not needed: .*spark.rss.fallback.policy never/],
    ['worker.flusher.bufer.size 1m', /^unknown/],
  ];
  const migration = await migrateKeys('master.host 127.0.0.1', ...verdicts.map(([line]) => line));
  for (const [line, verdict] of verdicts)
    expect(migration.verdict(`celeborn.${line.split(' ')[0]}`), line).toMatch(verdict);
  expect(settingsOf(migration)).toEqual(['rss.master.address 127.0.0.1:9097', 'rss.worker.timeout 1s']);
  expect(migration.stdout).toContain('2 carried over, 5 not needed, 4 unsupported, 1 unknown.');
});

test.each([
  [[], [`rss.master.address ${hostname()}:9097`]],
  [['master.endpoints <localhost>:1'], [`rss.master.address ${hostname()}:1`]],
  [['master.host fd00::1', 'master.port 7'], ['rss.master.address [fd00::1]:7']],
  [
    ['master.endpoints m', 'master.host 0.0.0.0'],
    ['rss.master.address m:9097', 'rss.bind.host 0.0.0.0'],
  ],
  [
    [
      'master.endpoints balancer',
      'master.ha.enabled true',
      'master.ha.node.id b',
      'master.ha.node.a.host m',
      'master.ha.node.b.host m',
      'master.ha.node.b.port 2',
      'master.ha.node.b.ratis.port 3',
    ],
    [
      'rss.master.address m:9097,m:2',
      'rss.master.port 2',
      'rss.ha.nodes.shoal a,b',
      'rss.ha.address.shoal.a m:9872',
      'rss.ha.address.shoal.b m:3',
      'rss.ha.node.id b',
    ],
  ],
])('the masters of %j', async (keys, expected) => {
  expect(settingsOf(await migrateKeys(...keys))).toEqual(expect.arrayContaining(expected));
});

test('a cluster that was open stays so, with a note', async () => {
  const migration = await migrateKeys('master.endpoints master1');
  expect(settingsOf(migration)).toContain('rss.auth.enabled false');
  expect(migration.stdout).toContain('whoever reaches the cluster can read');
});

test('a cluster that was guarded stays so, and no secret is printed', async () => {
  const migration = await migrate({
    'celeborn-defaults.conf': [
      'celeborn.master.endpoints localhost',
      'celeborn.auth.enabled false',
      'celeborn.master.http.auth.supportedSchemes BASIC',
      'celeborn.ssl.rpc_service.enabled true',
      'celeborn.ssl.data.enabled false',
      'celeborn.ssl.rpc_service.keyStorePassword hunter2',
      'celeborn.storage.oss.secret.key',
      '  hunter2',
    ],
    'celeborn-env.sh': ['export AWS_SECRET_ACCESS_KEY=hunter2', 'login --password hunter2'],
    'spark-defaults.conf': ['spark.celeborn.ssl.data.trustStorePassword hunter2'],
  });
  const { home, files, stdout, stderr } = migration;
  expect(stdout + stderr + Object.values(files).join()).not.toContain('hunter2');
  expect(stdout).not.toContain(files.secret!.trim());
  expect(statSync(join(home, 'conf', 'secret')).mode & 0o777).toBe(0o600);
  expect(settingsOf(migration)).toContain('rss.auth.enabled true');
  expect(files['spark-defaults.conf']).toContain('spark.rss.tls.enabled true');
  expect((await shoal(home, ['master'])).stderr).toMatch(/rss.tls.enabled true .* needs rss.tls.cert.file/);
});

test('hosts and the CSV sink carry over', async () => {
  const { files, verdict } = await migrate({
    'celeborn-defaults.conf': [],
    hosts: ['# Racks 1 and 2\r', '[master]\r', 'a\r', '[worker]', 'b # new', 'c'],
    'metrics.properties': [
      '*.sink.csv.class=org.example.CsvSink',
      '*.sink.csv.period=5',
      '*.sink.graphite.host=g',
    ],
  });
  expect(files.hosts).toBe('[master]\na\n\n[worker]\nb\nc\n');
  expect(files['metrics.properties']).toBe('*.sink.csv.class CsvSink\n*.sink.csv.period 5\n');
  expect(verdict('*.sink.graphite.host')).toMatch(/^unsupported/);
});
