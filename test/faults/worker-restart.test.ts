import { statSync, truncateSync } from 'node:fs';
import { expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { healed, masterStatus } from '../support/cluster-state.ts';
import { restartWorker } from '../support/cluster.ts';
import { holdPort } from '../support/command.ts';
import { Dataset } from '../support/dataset.ts';
import {
  emptyShuffle,
  holdersOf,
  NO_FLUSH_BY_AGE,
  reusedCluster,
  segmentsOf,
  stopWorkers,
  writtenShuffle,
} from './fixture.ts';

const ONE_COPY = { 'rss.push.data.replicate': false };
const cluster = reusedCluster({ workers: 2, config: NO_FLUSH_BY_AGE });
const data = new Dataset();

/** Cuts into the last block, as a crash in the middle of its write would. */
function tear(segment: string): void {
  truncateSync(segment, statSync(segment).size - 1000);
}

it('after SIGTERM, workers come back on other ports with what they had only in memory', async () => {
  const shuffle = await writtenShuffle(cluster(), data, ONE_COPY);
  expect([0, 1].flatMap((worker) => segmentsOf(cluster(), worker, shuffle))).toEqual([]);
  const before = (await masterStatus(cluster())).workers;
  // Taken while the old ports are still in use, so they differ from those.
  const ports = [await holdPort(), await holdPort()];
  expect(await stopWorkers(cluster(), 'SIGTERM')).toMatchObject([{ code: 0 }, { code: 0 }]);
  const starts = ports.map(({ port, release }, index) => {
    release();
    return cluster().startWorker(index, { config: { 'pushserver.port': port } });
  });
  await Promise.all(starts);

  expect(await data.check(shuffle)).toBe(data.total);
  const after = (await masterStatus(cluster())).workers;
  expect(new Set(after.map(({ id }) => id))).toEqual(new Set(before.map(({ id }) => id)));
  expect(new Set(after.map(({ pushPort }) => pushPort))).toEqual(new Set(ports.map(({ port }) => port)));
});

it('a lone copy keeps every whole block through three kills, and loses only the torn one each time', async () => {
  const single = new Dataset({ maps: 4, partitions: 1 });
  const shuffle = await emptyShuffle(cluster(), single, ONE_COPY);
  const [holder] = (await holdersOf(cluster(), shuffle)) as [number];
  // With the other worker away, each rerun lands behind a torn tail.
  await cluster().workers[1 - holder]!.kill();
  for (const map of [1, 2, 3]) {
    await single.commit(shuffle, [map - 1]);
    await shuffle.sync();
    await single.commit(shuffle, [map]);
    await shuffle.sync();
    await cluster().workers[holder]!.kill();
    tear(segmentsOf(cluster(), holder, shuffle).at(-1)!);
    expect((await cluster().startWorker(holder)).log).toContain('torn');
    expect(await shuffle.verify()).toEqual([map]);
  }
  await single.commit(shuffle, [3]);
  expect(await single.check(shuffle)).toBe(single.total);
});

it('a killed worker has its torn and unflushed data topped up, and then the other copy may die', async () => {
  const shuffle = await emptyShuffle(cluster(), data);
  for (const map of [0, 1]) {
    await data.commit(shuffle, [map]);
    await shuffle.sync();
  }
  await data.commit(shuffle, [2]);
  await cluster().workers[0]!.kill();
  tear(segmentsOf(cluster(), 0, shuffle)[0]!);
  await cluster().startWorker(0);
  await healed(cluster());
  await cluster().workers[1]!.kill();
  expect(await data.check(shuffle)).toBe(data.total);

  // What was topped up is on disk too.
  await restartWorker(cluster(), 0);
  expect(await data.check(shuffle)).toBe(data.total);
});

it('a kill during recovery, and another during the top-up, cost nothing', async () => {
  const synced = [await writtenShuffle(cluster(), data), await writtenShuffle(cluster(), data)];
  for (const shuffle of synced) await shuffle.sync();
  const large = new Dataset({ partitions: 1, records: 1500 });
  const unflushed = await writtenShuffle(cluster(), large);
  await cluster().workers[0]!.kill();

  const env = { NODE_OPTIONS: `--import=${new URL('die-in-recovery.js', import.meta.url).href}` };
  await expect(cluster().startWorker(0, { env })).rejects.toThrow('SIGKILL');

  const slow = await cluster().startWorker(0, { config: { 'worker.repair.rate': '1k' } });
  await expect.poll(() => readMetric(slow, 'shoal_worker_pulled_bytes_total')).toBeGreaterThan(0);
  expect((await masterStatus(cluster())).locationsShort).toBeGreaterThan(0);
  await restartWorker(cluster(), 0);

  await healed(cluster());
  await cluster().workers[1]!.kill();
  for (const shuffle of synced) expect(await data.check(shuffle)).toBe(data.total);
  expect(await large.check(unflushed)).toBe(large.total);
});
