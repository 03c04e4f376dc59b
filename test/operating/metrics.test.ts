import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { defaultSettings } from '#common/settings/load';
import { readSinks } from '#daemon/metrics/sinks';
import { roundTrip, startSecure } from '../security/fixture.ts';
import { httpGet, startCluster } from '../support/cluster.ts';
import { ROOT } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const PAGE = join(ROOT, 'docs', 'metrics.md');

function tableOf(exposition: string): string {
  const families = exposition.matchAll(/^# HELP (shoal_\S+) (.*)\n# TYPE \S+ (\w+)\n((?:[^#\n].*\n)*)/gm);
  const rows = [...families].map(([, name, help, type, series]) => {
    const labels = new Set(
      [...series!.matchAll(/[{,](\w+)="/g)].map(([, label]) => label).filter((label) => label !== 'le'),
    );
    return `| \`${name}\` | ${type} | ${[...labels].join(', ')} | ${help} |\n`;
  });
  return `| Name | Type | Labels | Meaning |\n| --- | --- | --- | --- |\n${rows.sort().join('')}`;
}

test('docs/metrics.md matches the daemons ("npm run docs" rewrites it), whose labels hold no name of a user\'s', async () => {
  const { cluster, join: joinAs } = await startSecure();
  const app = await joinAs('alice');
  await roundTrip(app);
  const { handle } = await app.createShuffle({ name: 'orders', partitions: 1 });
  const [master, worker] = await Promise.all(
    [cluster.master, cluster.workers[0]!].map(async (one) => (await httpGet(one, '/metrics')).body),
  );
  for (const name of ['alice', 'orders', app.id, handle.id]) expect(master! + worker!).not.toContain(name);
  const [introduction] = readFileSync(PAGE, 'utf8').split(/(?<=-->\n)/);
  await expect(
    `${introduction}\n## Master\n\n${tableOf(master!)}\n## Worker\n\n${tableOf(worker!)}`,
  ).toMatchFileSnapshot(PAGE);
});

test('the CSV sink appends each period, under one header, with any path as text', async () => {
  const cluster = await startCluster({
    workers: 0,
    config: { 'rss.worker.base.dirs': join(temporaryFolder(), '=a"b') },
  });
  const folder = join(cluster.directory, 'csv');
  mkdirSync(join(cluster.directory, 'conf'));
  const sink = `*.sink.csv.class=org.example.CsvSink\n*.sink.csv.period=100ms\n*.sink.csv.directory=${folder}\n`;
  writeFileSync(join(cluster.directory, 'conf', 'metrics.properties'), sink);
  const rows = (): string[] =>
    readdirSync(folder).flatMap((name) => readFileSync(join(folder, name), 'utf8').trim().split('\n'));
  const pools = (): string[] => rows().filter((row) => row.includes(',shoal_worker_pool_bytes,'));
  const worker = await cluster.startWorker();
  await expect.poll(() => pools().length).toBeGreaterThan(2);
  await worker.kill('SIGTERM');
  expect(readdirSync(folder)[0]).toMatch(/^shoal-worker-1\.\d{4}-\d\d-\d\d\.csv$/);
  expect(rows().filter((row) => row === 'time,metric,labels,value')).toHaveLength(readdirSync(folder).length);
  expect(pools()[0]).toMatch(/^\d{4}-\S+Z,shoal_worker_pool_bytes,"dir=""\/.*\/=a\\""b\/.*""",8388608$/);
  expect(rows().join('\n')).toMatch(/,shoal_worker_push_seconds_count,,0$/m);
});

test.each([
  ['', { periodMs: 10_000 }, []],
  ['*.sink.csv.period=5', { periodMs: 5000 }, []],
  ['*.sink.csv.period = 1 \r\n*.sink.csv.unit = MINUTES', { periodMs: 60_000 }, []],
  ['worker.sink.csv.period=2s\n*.sink.csv.period=9s\nmaster.sink.csv.period=7s', { periodMs: 2000 }, []],
  [
    '*.sink.graphite.class=G\n*.sink.csv.periods=1',
    { periodMs: 10_000 },
    ['*.sink.graphite.class', '*.sink.csv.periods'],
  ],
])('metrics.properties with %j', (lines, csv, idle) => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'metrics.properties'), `*.sink.csv.class=CsvSink\n${lines}`);
  vi.stubEnv('RSS_CONF_DIR', folder);
  const sinks = readSinks('worker', defaultSettings());
  vi.unstubAllEnvs();
  expect(sinks.csv).toMatchObject(csv);
  expect(sinks.warnings.map((warning) => /(\S+) has no effect/.exec(warning)![1])).toEqual(idle);
});
