import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../packages/cli/test/migrate/fixture.ts';
import { ROOT, run, shoal } from '../support/command.ts';
import { freePort } from '../support/ports.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

test.each<[string, (port: number, raftPort: number, home: string) => string[]]>([
  ['a single master', (port) => [`master.endpoints 127.0.0.1:${port}`, `master.port ${port}`]],
  [
    'a group with authentication',
    (port, raftPort, home) => [
      'auth.enabled true',
      'ha.enabled true',
      'master.ha.node.1.host 127.0.0.1',
      `master.ha.node.1.port ${port}`,
      `ha.master.node.1.ratis.port ${raftPort}`,
      `master.ha.ratis.raft.server.storage.dir ${home}/ratis/`,
    ],
  ],
])('the new files pass "shoal config", and run %s and a worker that shuffles', async (_, masterKeys) => {
  const home = temporaryFolder();
  const keys = [
    ...masterKeys(await freePort(), await freePort(), home),
    'master.http.port 0',
    'worker.http.port 0',
    `worker.storage.dirs ${home}/disk1:disktype=SSD:flushthread=8, ${home}/disk2:capacity=1T`,
    'worker.storage.disk.reserve.size 1048576',
    'worker.flusher.buffer.size 1m',
  ];
  const { code, verdict } = await migrate(
    {
      'celeborn-defaults.conf': keys.map((line) => `celeborn.${line}`),
      'celeborn-env.sh': ['CELEBORN_WORKER_OFFHEAP_MEMORY=128m', `CELEBORN_LOG_DIR="${home}/old logs"`],
    },
    home,
  );
  expect(code).toBe(0);
  expect(verdict('celeborn.worker.storage.dirs')).toMatch(/^carried over: .*disk2:capacity=1t$/);
  const config = await shoal(home, ['config']);
  expect(config.code).toBe(0);
  expect(config.stderr.replace(/.*use three or five\n/, '')).toBe('');

  const script = (...args: string[]) =>
    run(join(ROOT, 'sbin', 'rss-daemon.sh'), args, { env: { RSS_HOME: home } });
  for (const role of ['master', 'worker']) {
    onTestFinished(async () => void (await script('stop', role)));
    expect(await script('start', role)).toMatchObject({ code: 0 });
  }
  // A cluster with no secret gives no token, and needs none.
  const { stdout: RSS_TOKEN } = await shoal(home, ['token', '--user', 'ops', '--admin']);
  expect((await shoal(home, ['doctor', '--role', 'client'], { RSS_TOKEN })).stdout).toMatch(
    /^ok +.*shuffle/m,
  );
  for (const path of ['disk1/shoal-worker', 'disk2/shoal-worker', 'old logs/shoal-worker-1.out'])
    expect(existsSync(join(home, path)), path).toBe(true);
});
