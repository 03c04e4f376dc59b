// Attempts, nodes, application masters and data that fail along the way.
import { expect, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { startCluster } from '../../support/cluster.ts';
import { emptied, waitFor } from '../../support/cluster-state.ts';
import { FLUSHING, loseAllData, QUICK_LOSS } from '../support/fixture.ts';
import { onShoal } from '../support/mapreduce-job.ts';
import type { Conf } from '../support/site.ts';
import type { Yarn } from '../support/yarn.ts';
import { AFTER_ALL_MAPS, Numbers, PROMPT_HISTORY } from './numbers.ts';

export function faultTests(yarn: () => Yarn): void {
  test('a reducer fetches while maps run, and reads neither a failed nor an overtaken attempt', async () => {
    const cluster = await startCluster({ workers: 1 });
    const numbers = new Numbers(yarn()).fail('m0.0 end').hold('m1.0 end', 'm1.1 end');
    const job = await numbers.start({
      ...onShoal(cluster),
      'mapreduce.map.speculative': true,
      'mapreduce.job.speculative.retry-after-no-speculate': 300,
      'mapreduce.task.progress-report.interval': 500,
      'numbers.vary': true,
    });
    await numbers.reached('m1.1 end');
    const fetched = (): Promise<number> =>
      readMetric(cluster.workers[0]!, 'shoal_worker_fetched_bytes_total');
    await waitFor('a fetch', async () => (await fetched()) === 0 && 'there was none', 120_000);
    numbers.release('m1.1 end');
    await numbers.check(job);
    expect(await job.attempts(/MAP_ATTEMPT_FAILED/)).toEqual(['m0.0']);
    expect(await job.attempts(/MAP_ATTEMPT_KILLED/)).toContain('m1.0');
    await emptied(cluster);
  });

  test('a lost NodeManager reruns no finished map', async () => {
    const cluster = await startCluster({ workers: 1 });
    const numbers = new Numbers(yarn()).hold('r0.0 start');
    const job = await numbers.start({ ...onShoal(cluster), ...AFTER_ALL_MAPS });
    await numbers.reached('r0.0 start');
    yarn().killTaskNode();
    yarn().startTaskNode();
    await numbers.check(job);
    expect(await yarn().nodes('LOST')).toBe(1);
    expect(await job.attempts()).toEqual(['m0.0', 'm1.0', 'r0.0', 'r0.1']);
  });

  test('a restarted application master keeps the maps that had finished', async () => {
    const cluster = await startCluster({ workers: 1 });
    const numbers = new Numbers(yarn()).hold('m1.0 end');
    const conf = { ...AFTER_ALL_MAPS, ...FLUSHING, ...PROMPT_HISTORY };
    const job = await numbers.start({ ...onShoal(cluster), ...conf });
    await numbers.reached('m1.0 end');
    await job.finished('m', 1);
    await job.historyFlushed('TASK_FINISHED');
    yarn().killAppMaster();
    await numbers.check(job);
    expect(await job.attempts()).toEqual(['m0.0', 'm1.1000', 'r0.1000']);
    await emptied(cluster);
  });

  /** One reducer has read the only map when its output is lost, and the other has not begun. */
  async function loseBetweenReducers(conf: Conf, firstFinishes: boolean) {
    const cluster = await startCluster({ workers: 1, config: QUICK_LOSS });
    const numbers = new Numbers(yarn()).hold('r1.0 start', ...(firstFinishes ? [] : ['r0.0 end']));
    const job = await numbers.start({ ...onShoal(cluster), ...conf }, { maps: 1, reducers: 2 });
    await (firstFinishes ? job.finished('r', 1) : numbers.reached('r0.0 end'));
    await loseAllData(cluster);
    numbers.release('r1.0 start');
    return { numbers, job };
  }

  test('lost output is written again, and counts as no failure', async () => {
    const { numbers, job } = await loseBetweenReducers({ 'mapreduce.map.maxattempts': 2 }, true);
    await numbers.check(job);
    expect(await job.attempts(/_ATTEMPT_FINISHED/)).toEqual(['m0.0', 'm0.1', 'r0.0', 'r1.1']);
    expect(await job.attempts(/_ATTEMPT_FAILED/)).toEqual([]);
  });

  test('a rerun with different output restarts the reducer that had read the earlier one', async () => {
    const { numbers, job } = await loseBetweenReducers({ 'numbers.vary': true }, false);
    await numbers.check(job);
    expect(await job.attempts(/REDUCE_ATTEMPT_KILLED/)).toContain('r0.0');
  });

  test('a rerun with different output stops the job if a reducer has finished', async () => {
    const { job } = await loseBetweenReducers({ 'numbers.vary': true }, true);
    expect(await job.failed()).toMatch(
      /^The output of \w+_m_000000 was lost, and its rerun wrote different output/,
    );
  });
}
