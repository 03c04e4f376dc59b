import { chmodSync, existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, run, shoal } from '../../../../test/support/command.ts';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';
import { writeAllOrNothing } from '../../src/migrate/write-files.ts';
import { type Files, migrate, writeFolder } from './fixture.ts';

const SOURCES = { 'celeborn-defaults.conf': ['celeborn.master.endpoints m'], 'spark-defaults.conf': [] };

test.each(['rss-defaults.conf', 'spark-defaults.conf', 'rss.yaml'])(
  'with %s in the way, nothing is written',
  async (name) => {
    const home = temporaryFolder();
    writeFolder(join(home, 'conf'), { [name]: ['mine'] });
    const { code, stdout, stderr, files } = await migrate(SOURCES, home);
    expect({ code, stdout, files }).toEqual({ code: 1, stdout: '', files: { [name]: 'mine' } });
    expect(stderr).toContain(`already has ${name}, so nothing was written`);
  },
);

test('a second run finds its own files, and gives the same report', async () => {
  const { home, stdout, files } = await migrate(SOURCES);
  expect(await migrate(SOURCES, home)).toMatchObject({ code: 0, stdout, files });
});

test('a write that fails takes back the files and folders before it', async () => {
  const home = temporaryFolder();
  const files = ['first', 'absent/second'].map((name) => ({ name, content: '' }));
  await expect(writeAllOrNothing(join(home, 'a', 'b'), files)).rejects.toThrow(
    /cannot write to .*no such file/,
  );
  expect([existsSync(home), existsSync(join(home, 'a'))]).toEqual([true, false]);
});

test('a private file gives a private one', async () => {
  const home = temporaryFolder();
  writeFolder(join(home, 'old'), SOURCES);
  chmodSync(join(home, 'old', 'spark-defaults.conf'), 0o600);
  await migrate({}, home);
  expect(statSync(join(home, 'conf', 'spark-defaults.conf')).mode & 0o777).toBe(0o600);
});

test.each<[Files, RegExp]>([
  [{ hosts: [] }, /has none of celeborn-defaults.conf/],
  [
    { 'celeborn-defaults.conf': ['celeborn.worker.flusher.buffer.size 1.5m', 'celeborn.ha.enabled yes'] },
    /2 errors.*buffer.size is "1.5m": expected a whole number.*celeborn.ha.enabled is "yes"/,
  ],
  [{ 'celeborn-defaults.conf': ['celeborn.master.endpoints a;b'] }, /endpoints gives the address "a;b"/],
  [{ 'celeborn-defaults.conf': ['celeborn.master.ha.enabled true'] }, /no celeborn.master.ha.node.ID.host/],
  [{ 'celeborn-defaults.conf': ['celeborn.worker.storage.dirs /a:type=SSD'] }, /expected paths/],
  [{ ...SOURCES, 'celeborn-env.sh': ['', 'A="1'] }, /celeborn-env.sh, line 2: a " is never closed/],
  [{ ...SOURCES, 'celeborn-env.sh': ['CELEBORN_WORKER_MEMORY=lots'] }, /CELEBORN_WORKER_MEMORY is "lots"/],
  [{ ...SOURCES, hosts: ['a'] }, /hosts, line 1/],
  [{ ...SOURCES, 'spark-defaults.conf': Buffer.from('a b', 'utf16le') }, /not UTF-8/],
])('bad input %# is named, and nothing is written', async (sources, message) => {
  const { code, stderr, home } = await migrate(sources);
  expect(stderr).toMatch(message);
  expect([code, existsSync(join(home, 'conf'))]).toEqual([1, false]);
});

test("whatever finds only Celeborn's file says what to run", async () => {
  const home = temporaryFolder();
  const conf = join(home, 'conf');
  writeFolder(conf, { 'celeborn-defaults.conf': ['celeborn.master.endpoints localhost'] });
  const absentMaster = ['--master', '127.0.0.1:1', '--set', 'rss.rpc.timeout=100ms'];
  const outcomes = [
    ...[['master'], ['worker'], ['config'], ['doctor', ...absentMaster]].map((args) => shoal(home, args)),
    run(join(ROOT, 'sbin', 'start-master.sh'), [], { env: { RSS_HOME: home } }),
  ];
  for (const { code, stdout, stderr } of await Promise.all(outcomes)) {
    expect(stdout + stderr).toContain(`run "shoal migrate --from ${conf} --to DIR"`);
    expect(code).toBe(1);
  }
  await shoal(home, ['migrate', '--from', conf, '--to', conf]);
  expect(await shoal(home, ['config'])).toMatchObject({ code: 0, stderr: '' });
});
