import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shoal } from '../../../test/support/command.ts';
import { temporaryFolder } from '../../../test/support/temporary-folder.ts';

function homeWith(lines: string[], metrics?: string): string {
  const home = temporaryFolder();
  mkdirSync(join(home, 'conf'));
  writeFileSync(join(home, 'conf', 'rss-defaults.conf'), lines.join('\n'));
  if (metrics) writeFileSync(join(home, 'conf', 'metrics.properties'), metrics);
  return home;
}

const errorsIn = (stderr: string): string[] =>
  stderr.split('\n').filter((line) => line && !line.startsWith('shoal: warning:'));

test.each<[role: string, lines: string[], metrics?: string]>([
  ['master', ['celeborn.worker.timeout 5s']],
  ['master', ['rss.ha.enable true']],
  ['master', ['rss.ha.nodes.prod a,b,c']],
  ['master', ['rss.auth.enabled true']],
  ['master', ['rss.auth.secret.file absent']],
  ['master', ['rss.tls.cert.file conf/rss-defaults.conf', 'rss.tls.key.file conf/rss-defaults.conf']],
  ['master', ['rss.master.port 9098']],
  ['master', ['rss.master.host 0.0.0.0']],
  ['master', [], '*.sink.csv.class=CsvSink\n*.sink.csv.period=often'],
  ['worker', ['rss.bind.host 0.0.0.0']],
  ['worker', ['rss.pushserver.port 9096']],
  ['worker', ['rss.worker.flush.queue.capacity 1000000000']],
])('config refuses what a %s does, in the same words: %j', async (role, lines, metrics) => {
  const home = homeWith(lines, metrics);
  const [daemon, config] = await Promise.all([shoal(home, [role]), shoal(home, ['config'])]);
  expect([daemon.code, config.code]).toEqual([1, 1]);
  expect(errorsIn(config.stderr)).toEqual(errorsIn(daemon.stderr));
});

test('config shows every error once, and none that only follows from another', async () => {
  const home = homeWith([
    'rss.worker.timeout 120',
    'rss.push.data.replicate maybe',
    'rss.tls.key.file /a /b',
    'rss.tls.cert.file /c',
    'rss.auth.secret.file absent',
    'rss.pushserver.port 9096',
    'rss.ha.enable true',
    'rss.ha.service.id prod',
    'rss.ha.nodes.prod a,b,c',
    'rss.ha.address.prod.a 127.0.0.1:x',
    'rss.ha.address.prod.b 127.0.0.1:0',
    'rss.ha.address.prod.d 127.0.0.1',
  ]);
  const { code, stdout, stderr } = await shoal(home, ['config']);
  expect([code, stdout]).toEqual([1, '']);
  const expected = [
    /worker\.timeout is "120"/,
    /replicate is "maybe"/,
    /tls\.key\.file is "\/a \/b"/,
    /prod\.a is "127\.0\.0\.1:x"/,
    /prod\.d is for a node/,
    /prod\.b .* needs a fixed port/,
    /cannot read rss\.auth\.secret\.file/,
    /pushserver\.port 9096 .* must be different ports/,
  ];
  expect(stderr.trim().split('\n')).toEqual(
    expected.map((pattern): unknown => expect.stringMatching(pattern)),
  );
  expect((await shoal(home, ['master'])).stderr).toMatch(/^shoal: the settings have 7 errors: .*\n$/);
});

test('--role checks only what this host runs', async () => {
  const codes = (home: string) =>
    Promise.all(
      ['both', 'master', 'worker', 'client'].map(
        async (role) => (await shoal(home, ['config', '--role', role])).code,
      ),
    );
  expect(await codes(homeWith(['rss.pushserver.port 9096']))).toEqual([1, 0, 1, 0]);
  expect(await codes(homeWith(['rss.auth.secret.file absent']))).toEqual([1, 1, 1, 0]);
  // No host has an address that is set aside for documentation.
  expect(await codes(homeWith(['rss.master.host 192.0.2.1', 'rss.auth.enabled false']))).toEqual([
    0, 1, 0, 0,
  ]);
});
