import { expect, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { startCluster } from '../support/cluster.ts';
import { emptied } from '../support/cluster-state.ts';
import { onShoal, preferShoal, restarts } from './support/config.ts';
import { Exchange } from './support/exchange.ts';
import { applicationsOf, expectWhole, onEachFlink, shufflesOf } from './support/fixture.ts';

const IMPATIENT = { 'shoal.rpc.timeout': '3s', 'shoal.fetch.chunk.timeout': '2s' };

function counted(shoal: ProcessCluster, cause: string): Promise<number> {
  return readMetric(shoal.master, 'shoal_master_fallbacks_total', { cause });
}

onEachFlink((driver) => {
  test('falls back while the master is away, with no restart, and returns to Shoal afterwards', async () => {
    const shoal = await startCluster();
    await shoal.master.kill();
    // This is Flink's default, within which a partition must be registered.
    const flink = await driver().miniCluster({ ...preferShoal(shoal), 'pekko.ask.timeout': '10s' });
    const job = new Exchange(driver(), flink);
    const go = job.hold('reduce');
    await job.start();
    await job.reached('reduce');
    expect(driver().log).toMatch(
      /falls back to Flink's own shuffle \(unreachable\): cannot reach the master/,
    );
    await shoal.startMaster();
    await expect.poll(async () => (await applicationsOf(shoal.master, job.id)).length).toBe(1);
    go();
    await expectWhole(job);
    await expect.poll(() => counted(shoal, 'unreachable')).toBe(1);

    await Promise.all([shoal.startWorker(), shoal.startWorker()]);
    const next = new Exchange(driver(), flink);
    next.hold('reduce');
    await next.start();
    await next.reached('reduce');
    expect(await shufflesOf(shoal.master, next.id)).toHaveLength(1);
  });

  test('with `never`, fails with the cause in the first line, and with `always` needs no master', async () => {
    const nowhere = { address: '127.0.0.1:1' };
    const strict = await driver().miniCluster({ ...onShoal(nowhere), ...IMPATIENT });
    await expect(new Exchange(driver(), strict).run()).rejects.toThrow(
      /^[^\n]*cannot reach the master[^\n]*correct shoal\.master/,
    );
    const own = await driver().miniCluster({ ...preferShoal(nowhere), 'shoal.fallback.policy': 'always' });
    await expectWhole(await new Exchange(driver(), own).start());
    expect(driver().log).not.toContain('falls back');
  });

  test('falls back while there are no workers', async () => {
    const shoal = await startCluster({ workers: 0 });
    await expectWhole(await new Exchange(driver(), await driver().miniCluster(preferShoal(shoal))).start());
    await expect.poll(() => counted(shoal, 'no_capacity')).toBe(1);
  });

  test('keeps finished maps when a quota runs out, and has reducers read from both shuffles', async () => {
    const shoal = await startCluster({ config: { 'quota.application.bytes': '12m' } });
    const plain = { 'shoal.compression.codec': 'none' };
    const plan = { maps: 3, records: 4000, recordBytes: 1000 };
    const job = new Exchange(driver(), await driver().miniCluster({ ...preferShoal(shoal), ...plain }), plan);
    const [second, third] = [job.hold('map', '1-0'), job.hold('map', '2-0')];
    await job.start(restarts(2));
    await job.mapsFinished(1);
    await expect
      .poll(async () => (await applicationsOf(shoal.master, job.id))[0]?.storedBytes)
      .toBeGreaterThan(8e6);
    second();
    await job.mapsFinished(2);
    third();
    await expectWhole(job, [0, 1, 1]);
    await expect.poll(() => counted(shoal, 'over_limit')).toBe(1);

    const strict = await driver().miniCluster({ ...onShoal(shoal), ...plain });
    await expect(new Exchange(driver(), strict, { ...plan, records: 40_000 }).run()).rejects.toThrow(
      /^[^\n]*has a quota of 12MiB/,
    );
    await emptied(shoal);
  });

  test('computes the input again when all of Shoal goes between two stages', async () => {
    const shoal = await startCluster();
    const job = new Exchange(driver(), await driver().miniCluster({ ...preferShoal(shoal), ...IMPATIENT }), {
      reducers: 1,
    });
    const go = job.hold('reduce');
    await job.start(restarts(2));
    await job.reached('reduce');
    await shoal.stop();
    go();
    await expectWhole(job, [1, 1, 1]);
  });
});
