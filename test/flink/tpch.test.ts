// TPC-H in Flink SQL, on separate processes, against Flink's own shuffle on a MiniCluster.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { TPCH_QUERIES } from '../spark/support/tpc.ts';
import { emptied, healed, waitFor } from '../support/cluster-state.ts';
import { inputPerTask, onShoal, restarts, subpartitions } from './support/config.ts';
import { onEachFlink, shufflesOf } from './support/fixture.ts';
import { Processes } from './support/processes.ts';
import type { Rest } from './support/rest.ts';
import { startQuery } from './support/tpch.ts';

const CONFIG = {
  ...restarts(5),
  // The tables are so small that every one would be broadcast.
  'table.optimizer.join.broadcast-threshold': 100_000,
  ...subpartitions(6),
};
const CLUSTER = {
  ...inputPerTask('1mb'),
  'execution.batch.adaptive.auto-parallelism.default-source-parallelism': 2,
};
const KILLED: Record<string, 'TaskManager' | 'worker'> = {
  q5: 'TaskManager',
  q9: 'worker',
  q18: 'worker',
  q21: 'TaskManager',
};

onEachFlink((driver) => {
  let shoal: ProcessCluster;
  let flink: Processes;
  let own: Rest;

  beforeAll(async () => {
    shoal = await ProcessCluster.start({ workers: 3 });
    [flink, own] = await Promise.all([
      Processes.start(driver(), { ...onShoal(shoal), ...CLUSTER }),
      driver().miniCluster(CLUSTER),
    ]);
  });
  afterAll(() => Promise.all([flink.stop(), shoal.stop()]));

  /** Strikes once Shoal holds a finished stage that a later one is reading. */
  async function kill(victim: 'TaskManager' | 'worker', job: string): Promise<void> {
    const obstacle = async (): Promise<string | false> =>
      !(await shufflesOf(shoal.master, job)).some(({ maps, finishedMaps }) => maps === finishedMaps) &&
      'none is';
    await waitFor('a shuffle to be written', obstacle);
    await (
      victim === 'worker' ? shoal.workers[0]! : flink.taskManagers.find(({ running }) => running)!
    ).kill();
    expect((await flink.job(job)).state).not.toBe('FINISHED');
  }

  test.each(TPCH_QUERIES.map((name) => [name, KILLED[name] ?? 'nothing'] as const))(
    '%s, with %s killed',
    async (name, victim) => {
      const expected = await (await startQuery(driver(), own, name, CONFIG)).rows();
      expect(expected.filter((row) => row !== '""')).not.toEqual([]);
      const query = await startQuery(driver(), flink, name, CONFIG);
      if (victim !== 'nothing') await kill(victim, query.id);
      if (victim === 'TaskManager') flink.startTaskManager();
      expect(await query.rows()).toEqual(expected);

      if (victim !== 'TaskManager') expect(await flink.failures(query.id)).toEqual([]);
      if (victim === 'worker') await shoal.startWorker(0).then(() => healed(shoal));
      await Promise.all([flink.ready(), emptied(shoal)]);
    },
  );
});
