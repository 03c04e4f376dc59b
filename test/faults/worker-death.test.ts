import type { Shuffle } from 'shoal';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import { readMetric } from '#bench/rig/read-metric';
import { healed } from '../support/cluster-state.ts';
import { freeze } from '../support/cluster.ts';
import { Dataset } from '../support/dataset.ts';
import { emptyShuffle, holdersOf, locationsOf, reusedCluster, writtenShuffle } from './fixture.ts';

// No worker is ever declared lost here, so a job that waited for that would time out.
const cluster = reusedCluster({
  workers: 3,
  config: { 'rss.worker.timeout': '1h', 'rss.worker.fetch.chunk.size': '64k' },
});
// One partition has one location, so each worker has one role.
const data = new Dataset({ maps: 2, partitions: 1, records: 1200, recordBytes: 1000 });

async function holder(shuffle: Shuffle, copy: number): Promise<DaemonProcess> {
  return cluster().workers[(await holdersOf(cluster(), shuffle))[copy]!]!;
}

function pushedBytes(worker: DaemonProcess): Promise<number> {
  return readMetric(worker, 'shoal_worker_pushed_bytes_total');
}

async function expectWholeWithNoRerun(shuffle: Shuffle): Promise<void> {
  expect(await data.check(shuffle)).toBe(data.total);
  expect(await shuffle.status()).toEqual({ maps: 2, committed: 2, pending: [], generation: 0 });
}

/** Commits map 0, and injects a fault when map 1 has some batches stored, some on their way, and some unwritten. */
async function injectDuringPush(copy: number, inject: (victim: DaemonProcess) => void): Promise<Shuffle> {
  const shuffle = await emptyShuffle(cluster(), data);
  const victim = await holder(shuffle, copy);
  await data.commit(shuffle, [0]);
  const before = await pushedBytes(victim);
  const writer = shuffle.writer(1);
  await data.write(writer, 1, 0, 400);
  await expect.poll(() => pushedBytes(victim)).toBeGreaterThan(before);
  await data.write(writer, 1, 400, 800);
  inject(victim);
  await data.write(writer, 1, 800);
  expect(await writer.commit()).toEqual({ won: true });
  return shuffle;
}

describe.each([
  ['first', 0],
  ['second', 1],
])('kill -9 of the worker with the %s copy', (_name, copy) => {
  it('during a push moves the writer to a new location', async () => {
    const shuffle = await injectDuringPush(copy, (victim) => victim.signal('SIGKILL'));
    await expectWholeWithNoRerun(shuffle);
    const locations = await locationsOf(cluster(), shuffle);
    expect(locations[0]).toMatchObject({ sealed: true });
    expect(locations.at(-1)).toMatchObject({ sealed: false, copies: { length: 2 } });
  });

  it('during a commit lets that commit win', async () => {
    const shuffle = await emptyShuffle(cluster(), data);
    const victim = await holder(shuffle, copy);
    await data.commit(shuffle, [0]);
    const writer = shuffle.writer(1);
    await data.write(writer, 1);
    // Frozen first, so that the commit is certain to be waiting for this worker when it dies.
    freeze(victim);
    const commit = writer.commit();
    expect((await shuffle.status()).pending).toEqual([1]);
    await victim.kill();
    expect(await commit).toEqual({ won: true });
    await expectWholeWithNoRerun(shuffle);
  });

  it('during a read neither repeats nor drops a record', async () => {
    const shuffle = await writtenShuffle(cluster(), data);
    const victim = await holder(shuffle, copy);
    const survivor = await holder(shuffle, 1 - copy);
    const fetchedBytes = (): Promise<number> => readMetric(survivor, 'shoal_worker_fetched_bytes_total');
    let fetchedAtDeath = Infinity;
    const records = await data.check(shuffle, async (recordsRead) => {
      if (recordsRead < 300 || !victim.running) return;
      await victim.kill();
      fetchedAtDeath = await fetchedBytes();
    });
    expect(records).toBe(data.total);
    expect(await fetchedBytes()).toBeGreaterThan(fetchedAtDeath);
    await expectWholeWithNoRerun(shuffle);
  });
});

it('a job leaves a frozen worker behind, and what it takes on waking changes nothing', async () => {
  let thaw = (): void => undefined;
  onTestFinished(() => thaw());
  const shuffle = await injectDuringPush(0, (victim) => (thaw = freeze(victim)));
  await expectWholeWithNoRerun(shuffle);
  thaw();
  await healed(cluster());
  expect(await shuffle.verify()).toEqual([]);
  await expectWholeWithNoRerun(shuffle);
});
