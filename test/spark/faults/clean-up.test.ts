import { beforeAll, describe, expect, test } from 'vitest';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { readMetric } from '#bench/rig/read-metric';
import { emptied, masterStatus } from '../../support/cluster-state.ts';
import { startCluster } from '../../support/cluster.ts';
import { askMaster } from '../../support/master-client.ts';
import { segmentsIn } from '../../support/store-files.ts';
import { sharedRig, startDriver } from '../support/fixture.ts';
import { FULL, VERSIONS } from '../support/matrix.ts';
import { localCluster } from '../support/spark-driver.ts';
import { liveShuffles } from './daemons.ts';
import { Gate } from './gate.ts';
import { expectUndisturbed, Job, MAPS, PARTITIONS } from './job.ts';
import { DAEMONS, openSession, SLOTS } from './session.ts';

const ONE_EXECUTOR = localCluster({ executors: 1, cores: SLOTS });

async function applicationNames(cluster: ProcessCluster): Promise<string[]> {
  return (await masterStatus(cluster)).applications.map(({ name }) => name);
}

/** Puts the live shuffles on disk, so that there are files to remove. */
async function flush(cluster: ProcessCluster): Promise<void> {
  for (const shuffle of await liveShuffles(cluster))
    await askMaster(cluster, (master) => master.call('SyncShuffle', { shuffle }));
  expect(segmentsIn(cluster.workerDirectories(0)[0]!)).not.toEqual([]);
}

describe.runIf(FULL).each(VERSIONS)('Spark %s', (version) => {
  // The tests share one application, which the last of them ends.
  describe('with leases that never run out', () => {
    const config = { ...DAEMONS.config, 'rss.application.timeout': '1h' };
    const rig = sharedRig({ version, areas: ['faults'] }, { workers: 2, config });
    beforeAll(() => openSession(rig, { ...ONE_EXECUTOR, 'spark.rss.remove.shuffle.delay': '5s' }));

    /** Runs the map stage, and gives the id of the shuffle that it made. */
    async function written(job: Job): Promise<string> {
      const before = await liveShuffles(rig.cluster);
      await job.write();
      await expectUndisturbed(rig.spark);
      const added = (await liveShuffles(rig.cluster)).filter((id) => !before.includes(id));
      expect(added).toHaveLength(1);
      return added[0]!;
    }

    test("a shuffle's slots are freed when its map stage ends, while its data stays", async () => {
      const slotsUsed = () => readMetric(rig.cluster.master, 'shoal_master_slots_used');
      const lastMap = new Gate('MAP', { from: MAPS - 1, afterRecords: 1 });
      const reading = new Gate('REDUCE');
      await new Job(rig.spark, { gates: [lastMap, reading] }).check(async () => {
        await lastMap.reachedBy(1);
        expect(await slotsUsed()).toBe(2 * PARTITIONS);
        lastMap.open();
        await reading.reachedBy(SLOTS);
        await expect.poll(slotsUsed).toBe(0);
        reading.open();
      });
      await expectUndisturbed(rig.spark);
    });

    test('a released shuffle is removed after the delay, and can then be run again', async () => {
      const job = new Job(rig.spark);
      const id = await written(job);
      await job.check();
      await job.release();
      await expect.poll(() => liveShuffles(rig.cluster)).not.toContain(id);

      await job.check();
      await expectUndisturbed(rig.spark);
    });

    test('a released shuffle that is run again within the delay outlasts it', async () => {
      const [job, witness] = [new Job(rig.spark), new Job(rig.spark)];
      await written(job);
      const witnessId = await written(witness);
      await job.release();
      await witness.release();
      await job.check();
      await expectUndisturbed(rig.spark);

      // The witness was released later, so the job's delay is over once it has gone.
      await expect.poll(() => liveShuffles(rig.cluster)).not.toContain(witnessId);
      await job.check();
      const tasks = await rig.spark.takeTasks();
      expect(tasks).toMatchObject(Array(PARTITIONS).fill({ type: 'ResultTask', outcome: 'Success' }));
    });

    test('a driver that exits leaves nothing', async () => {
      await written(new Job(rig.spark));
      await flush(rig.cluster);
      expect(await rig.spark.exit()).toEqual({ code: 0, signal: null });
      expect(await applicationNames(rig.cluster)).toEqual([]);
      await emptied(rig.cluster);
    });
  });

  test('an idle driver keeps its shuffles, and one that is killed leaves nothing', async () => {
    const cluster = await startCluster({ config: { 'rss.application.timeout': '8s' } });
    const spark = await startDriver({ version, areas: ['faults'] });
    await openSession({ spark, cluster }, ONE_EXECUTOR);
    const job = new Job(spark);
    await job.write();
    await flush(cluster);

    // Nobody renews this lease, so a whole timeout has passed once it has gone.
    await askMaster(cluster, (master) => master.call('JoinApplication', { id: 'witness', name: 'witness' }));
    await expect.poll(() => applicationNames(cluster)).not.toContain('witness');
    await job.check();
    await expectUndisturbed(spark);

    process.kill(spark.process.pid, 'SIGKILL');
    await emptied(cluster);
    expect(await applicationNames(cluster)).toEqual([]);
  });
});
