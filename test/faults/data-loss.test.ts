import { statSync, truncateSync } from 'node:fs';
import { DataLostError, type Shuffle } from 'shoal';
import { describe, expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { healed } from '../support/cluster-state.ts';
import { startCluster } from '../support/cluster.ts';
import { Dataset } from '../support/dataset.ts';
import { flipByte } from '../support/store-files.ts';
import {
  emptyShuffle,
  holdersOf,
  NO_FLUSH_BY_AGE,
  reusedCluster,
  segmentsOf,
  startStoppedWorkers,
  stopWorkers,
  writtenShuffle,
} from './fixture.ts';

async function expectLoss(read: Promise<unknown>, shuffle: Shuffle, maps: number[]): Promise<void> {
  await expect(read).rejects.toBeInstanceOf(DataLostError);
  await expect(read).rejects.toMatchObject({ code: 'DATA_LOST', shuffleId: shuffle.handle.id, maps });
  expect((await shuffle.status()).pending).toEqual(maps);
}

describe('with two workers that hold everything', () => {
  const cluster = reusedCluster({ workers: 2, config: NO_FLUSH_BY_AGE });
  const data = new Dataset({ maps: 4, partitions: 1, records: 600 });

  /** Syncs after each map, so that each has a block of its own. `damage` hits a point of that block on one worker. */
  async function blockPerMap(): Promise<{
    shuffle: Shuffle;
    damage: (worker: number, map: number, share?: number) => void;
  }> {
    const shuffle = await emptyShuffle(cluster(), data);
    const segment = (worker: number): string => segmentsOf(cluster(), worker, shuffle)[0]!;
    const ends = [[0, 0]];
    for (let map = 0; map < data.shape.maps; map++) {
      await data.commit(shuffle, [map]);
      await shuffle.sync();
      ends.push([0, 1].map((worker) => statSync(segment(worker)).size));
    }
    const damage = (worker: number, map: number, share = 0.5): void => {
      const [from, to] = [ends[map]![worker]!, ends[map + 1]![worker]!];
      flipByte(segment(worker), Math.floor(from + (to - from) * share));
    };
    return { shuffle, damage };
  }

  it('a read names every map that is corrupt in both copies, and rerunning those repairs the shuffle', async () => {
    const { shuffle, damage } = await blockPerMap();
    for (const worker of [0, 1]) for (const map of [1, 3]) damage(worker, map);
    await expectLoss(data.check(shuffle), shuffle, [1, 3]);
    expect(await shuffle.writer(0).commit()).toEqual({ won: false });
    await data.commit(shuffle, [1, 3]);
    expect(await data.check(shuffle)).toBe(data.total);
    expect(await shuffle.status()).toMatchObject({ pending: [], generation: 0 });
  });

  it('verify() finds a loss that no reader has met', async () => {
    const { shuffle, damage } = await blockPerMap();
    expect(await shuffle.verify()).toEqual([]);
    for (const worker of [0, 1]) damage(worker, 2);
    expect(await shuffle.verify()).toEqual([2]);
    await expectLoss(shuffle.sync(), shuffle, [2]);
    await data.commit(shuffle, [2]);
    expect(await shuffle.verify()).toEqual([]);
  });

  it('a rerun with other output needs allowChange, and raises the generation', async () => {
    const shuffle = await writtenShuffle(cluster(), data);
    await shuffle.sync();
    // A file that is only removed still serves readers for as long as the worker has it open.
    for (const worker of [0, 1]) truncateSync(segmentsOf(cluster(), worker, shuffle)[0]!);
    await expectLoss(data.check(shuffle), shuffle, [0, 1, 2, 3]);

    const changed = new Dataset({ ...data.shape, seed: 2 });
    await expect(changed.commit(shuffle, [0])).rejects.toMatchObject({ code: 'OUTPUT_CHANGED' });
    expect(await shuffle.status()).toMatchObject({ pending: [0, 1, 2, 3], generation: 0 });
    for (const map of [0, 1, 2, 3]) {
      const writer = shuffle.writer(map);
      await changed.write(writer, map);
      expect(await writer.commit({ allowChange: true })).toEqual({ won: true });
      expect((await shuffle.status()).generation).toBe(map + 1);
    }
    expect(await changed.check(shuffle)).toBe(changed.total);
  });

  it('copies that are damaged in different batches add up to a whole', async () => {
    const { shuffle, damage } = await blockPerMap();
    damage(0, 1, 0.1);
    damage(1, 1, 0.9);
    expect(await data.check(shuffle)).toBe(data.total);
    expect(await shuffle.verify()).toEqual([]);
  });

  it('a copy that a reader finds corrupt is healed from the other, which may then die', async () => {
    const { shuffle, damage } = await blockPerMap();
    const [first, second] = (await holdersOf(cluster(), shuffle)) as [number, number];
    const pulledBytes = (): Promise<number> =>
      readMetric(cluster().workers[first]!, 'shoal_worker_pulled_bytes_total');
    await healed(cluster());
    const before = await pulledBytes();
    damage(first, 2);
    expect(await data.check(shuffle)).toBe(data.total);
    await expect.poll(pulledBytes).toBeGreaterThan(before);
    await healed(cluster());
    await cluster().workers[second]!.kill();
    expect(await data.check(shuffle)).toBe(data.total);
  });

  it('killing both workers loses just the maps that were only in memory', async () => {
    const spread = new Dataset({ maps: 4 });
    const shuffle = await emptyShuffle(cluster(), spread);
    await spread.commit(shuffle, [0, 2]);
    await shuffle.sync();
    await spread.commit(shuffle, [1, 3]);
    await stopWorkers(cluster(), 'SIGKILL');
    await startStoppedWorkers(cluster());
    await expectLoss(spread.check(shuffle), shuffle, [1, 3]);
    await spread.commit(shuffle, [1, 3]);
    expect(await spread.check(shuffle)).toBe(spread.total);
  });
});

it('a read fails once every worker with a copy is lost, and a rerun on a new worker repairs it', async () => {
  const cluster = await startCluster({ workers: 2, config: { 'rss.worker.timeout': '3s' } });
  const data = new Dataset();
  const shuffle = await writtenShuffle(cluster, data);
  await stopWorkers(cluster, 'SIGKILL');
  await Promise.all([expectLoss(data.check(shuffle), shuffle, [0, 1, 2]), cluster.startWorker()]);
  await data.commit(shuffle);
  expect(await data.check(shuffle)).toBe(data.total);
});
