// Disks as operators have them: shared, full, read-only or absent at a start.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Shuffle } from 'shoal';
import { expect, it, onTestFinished } from 'vitest';
import { readSpace } from '#common/runtime/file-system-space';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { emptyShuffle, NO_FLUSH_BY_AGE, testApplication, writtenShuffle } from '../faults/fixture.ts';
import { startCluster } from '../support/cluster.ts';
import { healed, masterStatus } from '../support/cluster-state.ts';
import { background, shoal } from '../support/command.ts';
import { Dataset } from '../support/dataset.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { Tmpfs } from '../support/tmpfs.ts';

const MIB = 2 ** 20;
const ONE_COPY = { 'rss.push.data.replicate': false, 'rss.compression.codec': 'none' };
const DEFAULT_POOL = { 'rss.worker.flush.queue.capacity': 512 };
const small = new Dataset({ partitions: 12 });
/** About 10 MB a map, and more maps than fit. */
const flood = new Dataset({ maps: 60, partitions: 16, records: 2500, recordBytes: 4000 });

function mount(sizeMiB: number): Tmpfs {
  const disk = new Tmpfs(sizeMiB);
  onTestFinished(() => disk.remove());
  return disk;
}

function freeMiB({ path }: Tmpfs): number {
  const { bavail, bsize } = statfsSync(path);
  return (bavail * bsize) / MIB;
}

function startWorker(cluster: ProcessCluster, directories: string[]): Promise<unknown> {
  return cluster.startWorker(0, { config: { 'worker.base.dirs': directories.join() } });
}

async function reports(cluster: ProcessCluster): Promise<unknown[]> {
  const [worker] = (await masterStatus(cluster)).workers;
  return worker!.stores.toSorted((a, b) => Number(b.health === 'failed') - Number(a.health === 'failed'));
}

/** Commits maps until the cluster is full, and gives how many. */
async function fill(shuffle: Shuffle): Promise<number> {
  await expect(flood.commit(shuffle)).rejects.toMatchObject({ code: 'NO_CAPACITY' });
  return (await shuffle.status()).committed;
}

it('four directories on one file system that a job fills keep every map through a restart', async () => {
  const disk = mount(200);
  const directories = ['a', 'b', 'c', 'd'].map((name) => join(disk.path, name));
  const cluster = await startCluster({ workers: 0, config: DEFAULT_POOL });
  await startWorker(cluster, directories);
  const shuffle = await emptyShuffle(cluster, flood, ONE_COPY);
  const committed = await fill(shuffle);
  expect(committed).toBeGreaterThanOrEqual(15);
  await cluster.workers[0]!.kill('SIGTERM');
  await startWorker(cluster, directories);
  expect(await shuffle.verify()).toEqual([]);
  expect((await shuffle.status()).committed).toBe(committed);
});

it('a worker leaves room for the master on their disk, and a master on a full one starts, answers and deletes', async () => {
  const disk = mount(300);
  const config = { ...DEFAULT_POOL, 'rss.master.storage.dir': join(disk.path, 'master') };
  const cluster = await startCluster({ workers: 0, config });
  await startWorker(cluster, [disk.path]);
  const app = await testApplication(cluster, { ...ONE_COPY, 'rss.register.shuffle.max.retry': 0 });
  const [kept, large] = [
    await app.createShuffle(small.dimensions),
    await app.createShuffle(flood.dimensions),
  ];
  await small.commit(kept, [0, 1]);
  await fill(large);
  await large.sync();
  expect(freeMiB(disk)).toBeGreaterThanOrEqual(29);

  // Another program takes the rest, and again whatever the master gives up.
  for (let round = 0; round < 3; round++) {
    disk.fill();
    await Promise.all(Array.from({ length: 50 }, () => testApplication(cluster)));
    await cluster.master.kill();
    disk.fill();
    await cluster.startMaster();
  }
  disk.fill();
  await expect(app.createShuffle(small.dimensions)).rejects.toMatchObject({
    code: 'NO_CAPACITY',
    message: expect.stringContaining('rss.master.storage.dir'),
  });
  for (const command of [
    ['set', 'rss.worker.repair.rate', '1g'],
    ['remove', 'shuffle', large.handle.id],
  ])
    expect(await shoal(temporaryFolder(), [...command, '--master', cluster.address])).toMatchObject({
      code: 0,
    });
  expect(readFileSync(join(disk.path, 'master', 'audit.log'), 'utf8')).toContain('SetSetting');

  await healed(cluster);
  await small.commit(kept, [2]);
  expect(await small.check(kept)).toBe(small.total);
  await expect.poll(() => app.createShuffle(small.dimensions).then(Boolean, String)).toBe(true);
});

it('a worker starts with a read-only directory, serves what is there, and writes to the others', async () => {
  const disks = [mount(64), mount(64), mount(64)];
  const directories = disks.map(({ path }) => path);
  const cluster = await startCluster({ workers: 0, config: { 'rss.disk.check.interval': '1s' } });
  await startWorker(cluster, directories);
  const before = await writtenShuffle(cluster, small, ONE_COPY);
  await cluster.workers[0]!.kill('SIGTERM');
  disks[1]!.makeReadOnly();
  await startWorker(cluster, directories);
  expect(await reports(cluster)).toMatchObject([
    { path: directories[1], health: 'failed', problem: expect.stringContaining('read-only') },
    { health: 'healthy' },
    { health: 'healthy' },
  ]);
  expect(await small.check(before)).toBe(small.total);
  expect(await small.check(await writtenShuffle(cluster, small, ONE_COPY))).toBe(small.total);
  disks[1]!.makeWritable();
  await healed(cluster);
});

it('a worker writes nothing to the mount point of an absent disk, and takes the disk when it comes', async () => {
  const [disk, ...others] = [mount(64), mount(64), mount(64)];
  const point = temporaryFolder();
  const attach = (): unknown => execFileSync('mount', ['--bind', disk.path, point]);
  const detach = (): unknown => execFileSync('umount', ['--lazy', point]);
  const directories = [others[0].path, point, others[1].path];
  const cluster = await startCluster({ workers: 0, config: { 'rss.disk.check.interval': '1s' } });
  attach();
  try {
    await startWorker(cluster, directories);
    const before = await writtenShuffle(cluster, small, ONE_COPY);
    await cluster.workers[0]!.kill('SIGTERM');
    detach();
    try {
      await startWorker(cluster, directories);
      await (await writtenShuffle(cluster, small, ONE_COPY)).sync();
      expect(readdirSync(point)).toEqual([]);
      expect((await reports(cluster))[0]).toMatchObject({
        path: point,
        health: 'failed',
        problem: expect.stringContaining('not mounted'),
      });
    } finally {
      attach();
    }
    expect(await small.check(before)).toBe(small.total);
    await healed(cluster);
  } finally {
    detach();
  }
});

it('an aborted attempt gives back its space on every thread, so that its retry fits', async () => {
  const disk = mount(100);
  const cluster = await startCluster({ workers: 0, config: { ...NO_FLUSH_BY_AGE, 'rss.worker.threads': 2 } });
  await startWorker(cluster, [join(disk.path, 'a'), join(disk.path, 'b')]);
  const data = new Dataset({ maps: 1, partitions: 8, records: 15_000, recordBytes: 4000 });
  const shuffle = await emptyShuffle(cluster, data, ONE_COPY);
  const writer = shuffle.writer(0);
  await data.write(writer, 0);
  await expect.poll(() => freeMiB(disk)).toBeLessThan(55);
  await writer.abort();
  await data.commit(shuffle);
  await cluster.workers[0]!.kill('SIGTERM');
  await startWorker(cluster, [join(disk.path, 'a'), join(disk.path, 'b')]);
  expect(await shuffle.verify()).toEqual([]);
  expect(await data.check(shuffle)).toBe(data.total);
  expect(cluster.workers[0]!.log).not.toContain('damaged');
});

it('a worker that is out of descriptors condemns no disk, and goes on when it has some again', async () => {
  const config = { 'rss.disk.check.interval': '100ms', 'rss.worker.flush.maxAge': '100ms' };
  const cluster = await startCluster({ workers: 1, config });
  const worker = cluster.workers[0]!;
  const limit = (count: number): unknown =>
    execFileSync('prlimit', [`--pid=${worker.pid}`, `--nofile=${count}:`]);
  const shuffle = await emptyShuffle(cluster, small, ONE_COPY);
  await small.commit(shuffle, [0]);
  limit(3);
  await small.commit(shuffle, [1, 2]);
  await expect.poll(() => worker.log).toContain('EMFILE');
  expect(await reports(cluster)).toMatchObject([{ health: 'healthy' }]);
  limit(1024);
  await shuffle.sync();
  expect(await small.check(shuffle)).toBe(small.total);
  expect(worker.log).not.toContain('is failed');
});

it('space is counted in the units of the file system, not in those of its transfers', async () => {
  const program = join(temporaryFolder(), 'large-blocks-fs');
  const source = fileURLToPath(new URL('large-blocks-fs.c', import.meta.url));
  execFileSync('gcc', [
    '-Wall',
    '-Wextra',
    '-Werror',
    '-I/usr/include/fuse3',
    source,
    '-lfuse3',
    '-o',
    program,
  ]);
  const point = temporaryFolder();
  background(program, ['-f', point]);
  await expect.poll(() => statfsSync(point).bsize).toBe(MIB);
  try {
    expect(await readSpace(point)).toEqual({ totalBytes: 4_096_000, freeBytes: 2_048_000 });
  } finally {
    execFileSync('umount', ['--lazy', point]);
  }
});
