import { readdirSync, statSync } from 'node:fs';
import { expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { sum } from '#common/collections';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { masterStatus } from '../support/cluster-state.ts';
import { startCluster } from '../support/cluster.ts';
import { shoal } from '../support/command.ts';
import { Dataset } from '../support/dataset.ts';
import { askMaster } from '../support/master-client.ts';
import { segmentsIn, shufflesFolder } from '../support/store-files.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { emptyShuffle, NO_FLUSH_BY_AGE, writtenShuffle } from './fixture.ts';

const MIB = 2 ** 20;
const PLAIN = { 'rss.compression.codec': 'none', 'rss.push.data.replicate': false };

/** One worker with the default pool, which is larger than any capacity here, and a thread for each directory. */
async function startWith(...options: string[]) {
  const cluster = await startCluster({ workers: 0, config: { 'rss.worker.flush.queue.capacity': 512 } });
  const folders = options.map(() => temporaryFolder());
  const config = {
    'worker.base.dirs': folders.map((folder, index) => folder + options[index]).join(),
    'worker.threads': options.length,
    'disk.check.interval': '1h',
  };
  const startWorker = () => cluster.startWorker(0, { config });
  await startWorker();
  const mebibytesIn = (index: number) =>
    sum(segmentsIn(folders[index]!), (path) => statSync(path).size) / MIB;
  return { cluster, startWorker, mebibytesIn };
}

function mebibytes(count: number): Dataset {
  return new Dataset({ maps: count / 4, partitions: 8, records: 420, recordBytes: 10_000 });
}

async function storesOf(cluster: ProcessCluster) {
  return (await masterStatus(cluster)).workers.flatMap(({ stores }) => stores);
}

it('a directory holds no more than its capacity, also after a restart, and has room again once data goes', async () => {
  const { cluster, startWorker, mebibytesIn } = await startWith(':capacity=32m');
  const data = mebibytes(64);
  const shuffle = await emptyShuffle(cluster, data, PLAIN);
  const fill = async () => {
    for (let map = 0; map < data.shape.maps; map++) await data.commit(shuffle, [map]);
  };
  await expect(fill()).rejects.toThrow(/cluster is full.* of its capacity of 32 MiB/);
  expect(await readMetric(cluster.workers[0]!, 'shoal_worker_flush_seconds_count')).toBeLessThanOrEqual(6);

  await cluster.workers[0]!.kill('SIGTERM');
  expect(mebibytesIn(0)).toBeGreaterThan(24);
  expect(mebibytesIn(0)).toBeLessThanOrEqual(32);
  await startWorker();
  const [store] = await storesOf(cluster);
  expect(store).toMatchObject({ totalBytes: 32 * MIB, capacityBytes: 32 * MIB });
  expect(store!.freeBytes).toBeLessThan(8 * MIB);

  await shuffle.delete();
  await expect.poll(() => storesOf(cluster)).toMatchObject([{ health: 'healthy', freeBytes: 32 * MIB }]);
  const next = mebibytes(24);
  expect(await next.check(await writtenShuffle(cluster, next, PLAIN))).toBe(next.total);
});

it('the capacity that a failed attempt took comes back while its shuffle lives', async () => {
  const { cluster } = await startWith(':capacity=16m');
  const shuffle = await emptyShuffle(cluster, mebibytes(4), PLAIN);
  const writer = shuffle.writer(0);
  const tooLarge = new Dataset({ maps: 1, partitions: 8, records: 3000, recordBytes: 10_000 });
  await expect(tooLarge.write(writer, 0).then(() => writer.commit())).rejects.toThrow('cluster is full');
  await writer.abort();
  await expect.poll(() => storesOf(cluster)).toMatchObject([{ health: 'healthy' }]);
  const data = new Dataset({ ...tooLarge.shape, records: 800 });
  await data.commit(shuffle);
  expect(await data.check(shuffle)).toBe(data.total);
});

it('the faster kind fills first, and the job goes on to the slower', async () => {
  const { cluster, mebibytesIn } = await startWith(':disktype=SSD:capacity=32m', ':disktype=HDD');
  const data = mebibytes(64);
  const shuffle = await emptyShuffle(cluster, data, PLAIN);
  await data.commit(shuffle, [0, 1, 2, 3]);
  await shuffle.sync();
  expect([Math.round(mebibytesIn(0) / 4), mebibytesIn(1)]).toEqual([4, 0]);

  for (let map = 4; map < data.shape.maps; map++) await data.commit(shuffle, [map]);
  await shuffle.sync();
  expect(mebibytesIn(0)).toBeGreaterThan(24);
  expect(mebibytesIn(0)).toBeLessThanOrEqual(32);
  expect(await data.check(shuffle)).toBe(data.total);

  const list = async () =>
    (await shoal(cluster.directory, ['list', 'directories', '--master', cluster.address])).stdout;
  await expect.poll(list).toMatch(/ ssd +32MiB +[\d.]+[KMG]iB\/s$/m);
});

it("the cluster's room is the sum of capacities that share a file system", async () => {
  const config = { 'rss.worker.base.dirs': `${temporaryFolder()}:capacity=48m` };
  const cluster = await startCluster({ workers: 2, config });
  const { now } = await askMaster(cluster, (master) => master.call('GetOverview', {}));
  expect(now!.freeBytes).toBe(96 * MIB);
});

it('a small shuffle that is read soon has two copies, and touches no disk', async () => {
  const cluster = await startCluster({ workers: 2, config: NO_FLUSH_BY_AGE });
  const data = new Dataset();
  expect(await data.check(await writtenShuffle(cluster, data))).toBe(data.total);
  for (const [index, worker] of cluster.workers.entries()) {
    expect(await readMetric(worker, 'shoal_worker_flush_queue_bytes')).toBeGreaterThan(0);
    expect(readdirSync(shufflesFolder(cluster.workerDirectories(index)[0]!))).toEqual([]);
  }
});
