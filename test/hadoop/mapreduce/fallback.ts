// Jobs that do not go through Shoal, or not to their end.
import { expect, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { emptied } from '../../support/cluster-state.ts';
import { FLUSHING, NOBODY } from '../support/fixture.ts';
import { onShoal } from '../support/mapreduce-job.ts';
import type { Yarn } from '../support/yarn.ts';
import { AFTER_ALL_MAPS, Numbers, PROMPT_HISTORY } from './numbers.ts';

const NO_MASTER = { ...onShoal(NOBODY), 'shoal.rpc.timeout': '2s' };

export function fallbackTests(yarn: () => Yarn): void {
  test.for([
    ['a map-only job', 0, {}, 'the job has no reducers'],
    ['an uber job', 1, { 'mapreduce.job.ubertask.enable': true }, 'an uber job runs in one process'],
  ] as const)('%s needs no Shoal', async ([, reducers, conf, why]) => {
    const numbers = new Numbers(yarn());
    const job = await numbers.start(
      { ...NO_MASTER, 'shoal.fallback.policy': 'never', ...conf },
      { maps: 1, reducers },
    );
    await numbers.check(job);
    expect(job.appMasterLog).toContain(`Shoal is not used: ${why}`);
  });

  test('a job falls back when the master is unreachable at its start', async () => {
    const numbers = new Numbers(yarn());
    const job = await numbers.start(NO_MASTER, { maps: 1 });
    await numbers.check(job);
    expect(job.appMasterLog).toContain(
      "falls back to Hadoop's own shuffle. Shoal cannot serve this job (unreachable)",
    );
    expect(await job.attempts()).toEqual(['m0.0', 'r0.0']);
  });

  test('a job that must not fall back fails before any task, with the cause in the first line', async () => {
    const job = await new Numbers(yarn()).start({ ...NO_MASTER, 'shoal.fallback.policy': 'never' });
    expect(await job.failed()).toMatch(/Shoal cannot serve this job \(unreachable\): .*127\.0\.0\.1:9/);
    expect(await job.attempts()).toEqual([]);
  });

  test('a job falls back when it uses up its quota, and its data is released', async () => {
    const cluster = await startCluster({ workers: 1, config: { 'quota.application.bytes': '6m' } });
    const numbers = new Numbers(yarn()).hold('m1.0 start', 'r0.0 end');
    const conf = { 'shoal.compression.codec': 'none', 'mapreduce.map.maxattempts': 1, ...AFTER_ALL_MAPS };
    const job = await numbers.start({ ...onShoal(cluster), ...conf });
    await job.finished('m', 1);
    numbers.release('m1.0 start');
    await numbers.reached('r0.0 end');
    await emptied(cluster);
    numbers.release('r0.0 end');
    await numbers.check(job);
    expect(job.appMasterLog).toMatch(
      /falls back to Hadoop's own shuffle.*\(over_limit\).*has a quota of 6MiB/,
    );
    expect(await job.attempts()).toEqual(['m0.0', 'm0.1', 'm1.0', 'm1.1', 'r0.0']);
  });

  test('a job falls back when Shoal goes away, and stays so when its application master restarts', async () => {
    const cluster = await startCluster({ workers: 1 });
    const numbers = new Numbers(yarn()).hold('m1.0 start', 'r0.0 start');
    const job = await numbers.start({
      ...onShoal(cluster),
      ...FLUSHING,
      ...AFTER_ALL_MAPS,
      ...PROMPT_HISTORY,
      'shoal.rpc.timeout': '4s',
    });
    await job.finished('m', 1);
    await cluster.master.kill();
    numbers.release('m1.0 start');
    await numbers.reached('r0.0 start');
    expect(job.appMasterLog).toMatch(/falls back to Hadoop's own shuffle.*\(unreachable\)/);
    await cluster.startMaster();
    await job.historyFlushed('TASK_FINISHED', 3);
    yarn().killAppMaster();
    await numbers.check(job);
    expect(job.appMasterLog).toContain('Shoal is not used: the job fell back before');
    expect((await job.attempts()).filter((name) => name.endsWith('.1000'))).toEqual(['r0.1000']);
  });

  test.for([
    ['mapreduce.shuffle.ssl.enabled', 'true', 'is true, but Shoal would be used without TLS'],
    ['mapreduce.job.reduce.shuffle.consumer.plugin.class', 'Other', 'is Other: set it to io.shoal'],
  ])('a job with %s=%s is refused', async ([key, value, why]) => {
    const job = await new Numbers(yarn()).start({ ...NO_MASTER, [key!]: value! });
    expect(await job.failed()).toContain(`${key} ${why}`);
  });
}
