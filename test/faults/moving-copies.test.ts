import { expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { healed, masterStatus, workerStatus } from '../support/cluster-state.ts';
import { startCluster } from '../support/cluster.ts';
import { shoal } from '../support/command.ts';
import { Dataset } from '../support/dataset.ts';
import { segmentsIn } from '../support/store-files.ts';
import { emptyShuffle, holdersOf, writtenShuffle } from './fixture.ts';

const data = new Dataset({ maps: 2, records: 2000 });

it.each([
  { copies: 1, workers: 2 },
  { copies: 2, workers: 3 },
])('shoal decommission moves data from under running jobs (copies: $copies)', async ({ copies, workers }) => {
  const cluster = await startCluster({ workers, config: { 'rss.worker.fetch.chunk.size': '64k' } });
  const config = { 'rss.push.data.replicate': copies === 2 };
  const onDisk = await writtenShuffle(cluster, data, config);
  await onDisk.sync();
  const running = await emptyShuffle(cluster, data, config);
  await data.commit(running, [0]);
  const writer = running.writer(1);
  await data.write(writer, 1, 0, 1500);
  const [index] = (await holdersOf(cluster, onDisk)) as [number];
  const leaver = cluster.workers[index]!;
  const { worker: id } = await workerStatus(leaver);

  // The writer above and the reader below stand halfway for the whole move. Other jobs run right through it.
  const decommission = async (): Promise<void> => {
    let over = false;
    const command = shoal(cluster.directory, ['decommission', leaver.address, '--master', cluster.address]);
    const keepBusy = async (): Promise<void> => {
      const small = new Dataset({ records: 100 });
      while (!over) {
        const shuffle = await writtenShuffle(cluster, small, config);
        await small.check(shuffle);
        await shuffle.delete();
      }
    };
    const [outcome] = await Promise.all([command.finally(() => (over = true)), keepBusy()]);
    expect(outcome).toMatchObject({ code: 0, stdout: `Worker ${id} is decommissioned.\n` });
    expect(outcome.stderr).toMatch(/has \d+ cop(y|ies) left/);
    expect(await leaver.exited()).toEqual({ code: 0, signal: null });
  };
  expect(await data.check(onDisk, () => leaver.running && decommission())).toBe(data.total);
  await data.write(writer, 1, 1500);
  expect(await writer.commit()).toEqual({ won: true });

  expect(segmentsIn(cluster.workerDirectories(index)[0]!)).toEqual([]);
  expect(await masterStatus(cluster)).toMatchObject({ workers: { length: workers - 1 }, locationsShort: 0 });
  if (copies === 2) await cluster.workers.find((worker) => worker.running)!.kill();
  for (const shuffle of [onDisk, running]) expect(await data.check(shuffle)).toBe(data.total);
});

it('data gets its second copy when a worker appears, and again when one is lost', async () => {
  const cluster = await startCluster({ workers: 1, config: { 'rss.worker.timeout': '3s' } });
  const shuffle = await writtenShuffle(cluster, data);
  const { locations, locationsShort } = await masterStatus(cluster);
  expect(locationsShort).toBe(locations);
  expect(await readMetric(cluster.master, 'shoal_master_locations_created_short_total')).toBe(locations);

  await cluster.startWorker(1);
  await healed(cluster);
  await cluster.workers[0]!.kill();
  expect(await data.check(shuffle)).toBe(data.total);

  await cluster.startWorker(2);
  await healed(cluster);
  await cluster.workers[1]!.kill();
  expect(await data.check(shuffle)).toBe(data.total);
});
