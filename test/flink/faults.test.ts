// On a MiniCluster: reruns, lost data, cancellation and release.
import { expect, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { sum } from '#common/collections';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { startGroup } from '../ha/fixture.ts';
import { divertToNewWorkers, killAll } from '../spark/faults/partial-loss.ts';
import { freeze, startCluster } from '../support/cluster.ts';
import { emptied, masterStatus, workerStatus } from '../support/cluster-state.ts';
import { onShoal, restarts } from './support/config.ts';
import { Exchange } from './support/exchange.ts';
import { expectWhole, onEachFlink, shufflesOf } from './support/fixture.ts';

const SPECULATION = {
  'execution.batch.speculative.enabled': true,
  // All TaskManagers are on one host.
  'execution.batch.speculative.block-slow-node-duration': '0s',
  'slow-task-detector.check-interval': '100ms',
  'slow-task-detector.execution-time.baseline-lower-bound': '3s',
  'slow-task-detector.execution-time.baseline-ratio': 0.5,
};

async function heldBytes({ workers }: ProcessCluster): Promise<number> {
  const stores = (await Promise.all(workers.map(workerStatus))).flatMap((one) => one.stores);
  return sum(stores, ({ storedBytes, poolUsedBytes }) => storedBytes + poolUsedBytes);
}

onEachFlink((driver) => {
  test('reads only the attempt that won, when a straggler has written other records', async () => {
    const shoal = await startCluster();
    const flink = await driver().miniCluster({ ...onShoal(shoal), ...SPECULATION });
    const job = new Exchange(driver(), flink, { maps: 2, records: 200_000, changes: true });
    job.hold('written', '1-0');
    await job.start();
    await job.reached('written', 3);
    await expectWhole(job, [0, 1]);
    await emptied(shoal);
  });

  test('reruns just the maps that are lost, in one restart, and every reducer that had read them', async () => {
    const shoal = await startCluster({ config: { 'worker.timeout': '3s' } });
    const flink = await driver().miniCluster(onShoal(shoal));
    const job = new Exchange(driver(), flink, { maps: 4, changes: true });
    const late = [job.hold('map', '2-0'), job.hold('map', '3-0')];
    const reduce = job.hold('reduce', '1-0');
    await job.start(restarts(1));
    await job.mapsFinished(2);
    const doomed = await divertToNewWorkers(shoal);
    late.forEach((go) => go());
    await expect.poll(async () => (await flink.job(job.id)).vertices[1]?.tasks.FINISHED).toBe(1);
    await killAll(doomed);
    reduce();

    await expectWhole(job, [0, 0, 1, 1]);
    expect(job.runs('map')).toEqual(['0-0', '1-0', '2-0', '2-1', '3-0', '3-1']);
    expect(await flink.failures(job.id)).toEqual([
      expect.stringMatching(/^[^\n]*has lost the output of 2 of its maps/),
    ]);
  });

  test('goes on with a new shuffle when the master comes back empty', async () => {
    const shoal = await startCluster();
    const flink = await driver().miniCluster(onShoal(shoal));
    const job = new Exchange(driver(), flink, { maps: 2 });
    // No task of the TaskManagers has opened the shuffle yet.
    const go = job.hold('map');
    await job.start(restarts(3));
    await job.reached('map', 2);
    await shoal.master.kill();
    await shoal.startMaster({ config: { 'master.storage.dir': `${shoal.directory}/empty` } });
    await Promise.all([shoal.startWorker(), shoal.startWorker()]);
    go();
    await expectWhole(job, [1, 1]);
  });

  test('reruns nothing when the only master that it was told of is killed, and a worker too', async () => {
    const group = await startGroup({ workers: 3 });
    const first = await group.settled();
    const flink = await driver().miniCluster(onShoal({ address: group.addressOf(first) }));
    const job = new Exchange(driver(), flink);
    const [map, read] = [job.hold('map'), job.hold('reduce')];
    await job.start();
    await job.reached('map', 3);
    await group.masters[first]!.kill();
    map();
    await job.reached('reduce', 2);
    await group.workers[0]!.kill();
    read();
    await expectWhole(job);
    await expect.poll(async () => (await masterStatus(group)).shuffles).toBe(0);
  });

  test.each(['writing', 'reduce'] as const)(
    'is held back by frozen workers at "%s", and can be cancelled there',
    async (point) => {
      const shoal = await startCluster();
      // With this, a task that ignored its cancellation would take its TaskManager down.
      const flink = await driver().miniCluster({ ...onShoal(shoal), 'task.cancellation.timeout': '20s' });
      const job = new Exchange(driver(), flink, { maps: 1, reducers: 1, records: 6000, recordBytes: 20_000 });
      const go = job.hold(point);
      await job.start();
      await job.reached(point);
      const thaws = shoal.workers.map(freeze);
      go();
      const waitsForShoal = async (): Promise<boolean> => {
        const [one] = (await flink.get<{ taskmanagers: { id: string }[] }>('/taskmanagers')).taskmanagers;
        return JSON.stringify(await flink.get(`/taskmanagers/${one!.id}/thread-dump`)).includes(
          point === 'writing' ? 'Pusher.awaitProgress' : 'Reading.await',
        );
      };
      await expect.poll(waitsForShoal).toBe(true);
      await expect.poll(() => flink.networkBuffersInUse()).toBeGreaterThan(0);
      await flink.cancel(job.id);
      await expect.poll(async () => (await flink.job(job.id)).state).toBe('CANCELED');
      expect(job.runs(point === 'writing' ? 'written' : 'reading')).toEqual([]);
      await expect.poll(() => flink.networkBuffersInUse()).toBe(0);
      await expect.poll(waitsForShoal).toBe(false);
      thaws.forEach((thaw) => thaw());
      await emptied(shoal);
    },
  );

  test('frees slots once the maps are done, and each partition once Flink releases it', async () => {
    const shoal = await startCluster();
    const flink = await driver().miniCluster({ ...onShoal(shoal), 'shoal.compression.codec': 'none' });
    const plan = { edge: 'rescale', maps: 2, reducers: 2, records: 100_000 } as const;
    const job = new Exchange(driver(), flink, plan);
    const [first, second] = [job.hold('reading', '0-0'), job.hold('reading', '1-0')];
    await job.start({ 'jobmanager.scheduler': 'Default' });
    await job.reached('reading', 2);
    await expect
      .poll(async () => (await shufflesOf(shoal.master, job.id)).map((one) => one.finishedMaps))
      .toEqual([2]);
    const both = await heldBytes(shoal);
    first();
    await expect.poll(() => heldBytes(shoal)).toBeLessThan(0.8 * both);
    second();
    await expectWhole(job);
    await emptied(shoal);
    expect(await readMetric(shoal.master, 'shoal_master_maps_lost_total')).toBe(0);
  });
});
