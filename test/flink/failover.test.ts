// Separate processes, with ZooKeeper, a token and mutual TLS.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import { startSecure } from '../security/fixture.ts';
import { Authority } from '../support/credentials.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { inputPerTask, onShoal, preferShoal, restarts, subpartitions } from './support/config.ts';
import { Exchange } from './support/exchange.ts';
import { expectWhole, onEachFlink, startProcesses } from './support/fixture.ts';

const CREDENTIAL = /app\.[0-9a-f]{16}-\d+\.[0-9a-f]{64}/;

function contentsOf(folder: string): string {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name));
  return paths.map((path) => (statSync(path).isFile() ? readFileSync(path, 'latin1') : '')).join();
}

async function startWithTls(): Promise<{ address: string; tls: Config; token: string }> {
  const authority = new Authority(temporaryFolder());
  const { cluster, secret } = await startSecure({
    config: { ...authority.issue('daemon'), 'tls.mutual': true },
  });
  const tls = Object.entries(authority.issue('flink')).map(([key, file]) => [`shoal.${key}`, file] as const);
  return { address: cluster.address, tls: Object.fromEntries(tls), token: secret.token('alice') };
}

onEachFlink((driver) => {
  test('keeps a finished stage when the JobManager and the TaskManager are killed, and shows no secret', async () => {
    const shoal = await startWithTls();
    const recovery = {
      'execution.batch.job-recovery.enabled': true,
      'execution.batch.job-recovery.previous-worker.recovery.timeout': '90s',
    };
    const config = {
      ...onShoal(shoal),
      ...shoal.tls,
      'shoal.auth.token': shoal.token,
      ...recovery,
      ...inputPerTask('4mb'),
    };
    const flink = await startProcesses(driver(), config, {
      taskManagers: 1,
      highlyAvailable: true,
      logLevel: 'info',
    });
    // The next JobManager must choose the number of reducers, from the sizes that it recovers.
    const job = new Exchange(driver(), flink, { edge: 'union', reducers: 0 });
    const go = job.hold('other');
    await job.start({ ...restarts(2), ...subpartitions(12) });
    await job.reached('written', 3);
    const stored = (): string => contentsOf(join(flink.folder, 'ha'));
    await expect.poll(() => stored().match(/\.ExecutionVertexFinishedEvent/g)?.length).toBe(3);
    const shown = [
      stored(),
      JSON.stringify(
        await Promise.all(['/jobmanager/config', `/jobs/${job.id}/config`].map((path) => flink.get(path))),
      ),
    ];
    expect(shown[1]).toContain('{"key":"shoal.auth.token","value":"******"}');

    await Promise.all([flink.jobManager.kill(), flink.taskManagers[0]!.kill()]);
    go();
    flink.startJobManager();
    flink.startTaskManager();
    expect((await expectWhole(job)).length).toBeGreaterThan(1);
    expect(job.runs('map')).toEqual(['0-0', '1-0', '2-0']);
    for (const text of [...shown, flink.log]) {
      expect(text.includes(shoal.token)).toBe(false);
      expect(CREDENTIAL.test(text)).toBe(false);
    }
  });

  test('does not fall back when its credentials are refused', async () => {
    const shoal = await startWithTls();
    const run = async (config: Config): Promise<unknown> =>
      new Exchange(driver(), await driver().miniCluster({ ...preferShoal(shoal), ...config })).run();
    await expect(run(shoal.tls)).rejects.toThrow(/^[^\n]*shoal\.auth\.token/);
    await expect(run({ 'shoal.auth.token': shoal.token })).rejects.toThrow(/^[^\n]*the master uses TLS/);
  });
});
