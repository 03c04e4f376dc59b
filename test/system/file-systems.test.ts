import { expect, it, onTestFinished } from 'vitest';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { emptyShuffle, locationsOf, NO_FLUSH_BY_AGE, writtenShuffle } from '../faults/fixture.ts';
import { startCluster } from '../support/cluster.ts';
import { emptied, healed, masterStatus } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import { segmentsIn } from '../support/store-files.ts';
import { Tmpfs } from '../support/tmpfs.ts';

const RAW = { 'rss.compression.codec': 'none' };
const small = new Dataset();
/** 24 MB, which is three pools. */
const large = new Dataset({ records: 2000, recordBytes: 4000 });

/** A worker for each list of sizes in MiB, with a file system of each size. */
async function startOnDisks(...sizes: number[][]): Promise<{ cluster: ProcessCluster; disks: Tmpfs[] }> {
  const byWorker = sizes.map((ofWorker) => ofWorker.map((sizeMiB) => mount(sizeMiB)));
  const cluster = await startCluster({
    workers: 0,
    config: { ...NO_FLUSH_BY_AGE, 'rss.disk.check.interval': '1s' },
  });
  await Promise.all(byWorker.map((disks, index) => startWorker(cluster, index, disks)));
  return { cluster, disks: byWorker.flat() };
}

function mount(sizeMiB: number): Tmpfs {
  const disk = new Tmpfs(sizeMiB);
  onTestFinished(() => disk.remove());
  return disk;
}

function startWorker(cluster: ProcessCluster, index: number, disks: Tmpfs[]): Promise<unknown> {
  return cluster.startWorker(index, { config: { 'worker.base.dirs': disks.map(({ path }) => path).join() } });
}

async function reportOf(cluster: ProcessCluster, disk: Tmpfs): Promise<{ id: string } | undefined> {
  const stores = (await masterStatus(cluster)).workers.flatMap(({ stores }) => stores);
  return stores.find(({ path }) => path === disk.path);
}

it('a job that outgrows one disk continues on the others', async () => {
  const { cluster, disks } = await startOnDisks([6], [128], [128]);
  const single = new Dataset({ ...large.shape, partitions: 1 });
  // Placement favours free space, so the small disk gets its share only while it is the only other one.
  await cluster.workers[2]!.kill('SIGTERM');
  const shuffle = await emptyShuffle(cluster, single, RAW);
  await startWorker(cluster, 2, [disks[2]!]);
  await single.commit(shuffle);
  await shuffle.sync();
  expect(segmentsIn(disks[0]!.path)).not.toEqual([]);
  expect((await locationsOf(cluster, shuffle)).length).toBeGreaterThan(1);
  await cluster.workers[1]!.kill();
  expect(await single.check(shuffle)).toBe(single.total);
});

it('a cluster that a job has filled says so, serves reads, survives a restart, and recovers by a delete', async () => {
  const { cluster, disks } = await startOnDisks([16], [16]);
  const kept = await writtenShuffle(cluster, small);
  const tooLarge = await emptyShuffle(cluster, large, RAW);
  await expect(large.commit(tooLarge)).rejects.toMatchObject({
    code: 'NO_CAPACITY',
    message: expect.stringContaining('the cluster is full'),
  });
  expect(await small.check(kept)).toBe(small.total);

  await kept.sync();
  for (const [index, disk] of disks.entries()) {
    await cluster.workers[index]!.kill();
    disk.fill();
    await startWorker(cluster, index, [disk]);
    expect(await reportOf(cluster, disk)).toMatchObject({ health: 'full' });
  }
  expect(await small.check(kept)).toBe(small.total);

  await tooLarge.delete();
  await healed(cluster);
  expect(await small.check(await writtenShuffle(cluster, small))).toBe(small.total);
});

it('when another program fills a disk, what was acknowledged in memory is saved elsewhere', async () => {
  const { cluster, disks } = await startOnDisks([64], [64]);
  const shuffle = await writtenShuffle(cluster, small);
  await startWorker(cluster, 2, [mount(64)]);
  disks[0]!.fill();
  await expect.poll(() => reportOf(cluster, disks[0]!)).toMatchObject({ health: 'full' });
  const later = await writtenShuffle(cluster, large, RAW);
  await shuffle.sync();

  const { id } = (await reportOf(cluster, disks[0]!))!;
  const stores = async (): Promise<string[]> =>
    (await locationsOf(cluster, shuffle)).flatMap(({ copies }) => copies.map(({ store }) => store));
  await expect.poll(stores).not.toContain(id);
  disks[0]!.free();
  await healed(cluster);
  await cluster.workers[1]!.kill();
  expect(await small.check(shuffle)).toBe(small.total);
  expect(await large.check(later)).toBe(large.total);
});

it("a read-only directory leaves service under a writer, its worker's other one stays, and it returns", async () => {
  const { cluster, disks } = await startOnDisks([128, 128], [128]);
  const [broken, neighbour] = disks as [Tmpfs, Tmpfs];
  const shuffle = await emptyShuffle(cluster, large, RAW);
  await large.commit(shuffle, [0]);
  await shuffle.sync();
  expect(segmentsIn(broken.path)).not.toEqual([]);
  const writer = shuffle.writer(1);
  await large.write(writer, 1, 0, 1000);

  broken.makeReadOnly();
  await large.write(writer, 1, 1000);
  expect(await writer.commit()).toEqual({ won: true });
  await expect
    .poll(() => reportOf(cluster, broken))
    .toMatchObject({ health: 'failed', problem: expect.stringContaining('read-only') });
  expect(await reportOf(cluster, neighbour)).toMatchObject({ health: 'healthy' });
  await large.commit(shuffle, [2]);
  await expect.poll(async () => (await masterStatus(cluster)).locationsShort).toBe(0);
  expect(await large.check(shuffle)).toBe(large.total);

  await shuffle.delete();
  broken.makeWritable();
  await healed(cluster);
  await emptied(cluster);
  await (await writtenShuffle(cluster, small)).sync();
  expect(segmentsIn(broken.path)).not.toEqual([]);
});
