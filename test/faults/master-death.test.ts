import { connect } from 'shoal';
import { expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { healed } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import {
  emptyShuffle,
  NO_FLUSH_BY_AGE,
  reusedCluster,
  startStoppedWorkers,
  stopWorkers,
  testApplication,
  writtenShuffle,
} from './fixture.ts';

const cluster = reusedCluster({
  workers: 2,
  config: { ...NO_FLUSH_BY_AGE, 'rss.worker.fetch.chunk.size': '64k' },
});
const data = new Dataset({ maps: 2, partitions: 2, records: 1000, recordBytes: 1000 });

it('pushes and reads go on without the master, and a commit waits for its return', async () => {
  const beingRead = await writtenShuffle(cluster(), data);
  const beingWritten = await emptyShuffle(cluster(), data);
  await data.commit(beingWritten, [0]);
  const writer = beingWritten.writer(1);
  await data.write(writer, 1, 0, 50);
  const pushedBytes = (): Promise<number> =>
    readMetric(cluster().workers[0]!, 'shoal_worker_pushed_bytes_total');

  let recordsRead = 0;
  const reading = data.check(beingRead, async (count) => {
    if (recordsRead === 0) await cluster().master.kill();
    recordsRead = count;
  });
  await expect.poll(() => recordsRead).toBe(data.total);
  const before = await pushedBytes();
  await data.write(writer, 1, 50);
  const commit = writer.commit();
  await expect.poll(pushedBytes).toBeGreaterThan(before + 500_000);

  await cluster().startMaster();
  expect(await commit).toEqual({ won: true });
  expect(await reading).toBe(data.total);
  expect(await data.check(beingWritten)).toBe(data.total);
});

it('a killed master comes back with its applications, names, seals, winners and deletions', async () => {
  const application = await testApplication(cluster());
  const kept = await application.createShuffle({ name: 'kept', partitions: 2 });
  const deleted = await application.createShuffle({ name: 'deleted', partitions: 2 });
  await data.commit(kept, [1]);
  await kept.seal({ maps: 2 });
  await deleted.delete();
  await cluster().master.kill();
  await cluster().startMaster();

  // Other settings make another session, which has cached nothing.
  const config = { 'rss.rpc.timeout': '59s' };
  await using again = await connect({
    master: cluster().address,
    name: 'faults',
    id: application.id,
    config,
  });
  expect(await again.shuffles()).toEqual([kept.handle]);
  const shuffle = await again.createShuffle({ name: 'kept', partitions: 2 });
  expect(await shuffle.status()).toEqual({ maps: 2, committed: 1, pending: [0], generation: 0 });
  expect(await shuffle.writer(1).commit()).toEqual({ won: false });
  await data.commit(shuffle, [0]);
  expect(await data.check(shuffle)).toBe(data.total);
  const next = await again.createShuffle({ partitions: 1 });
  expect([kept.handle.id, deleted.handle.id]).not.toContain(next.handle.id);
});

it('after sync(), every daemon may be killed at once', async () => {
  const shuffle = await writtenShuffle(cluster(), data);
  await shuffle.sync();
  await Promise.all([cluster().master.kill(), stopWorkers(cluster(), 'SIGKILL')]);
  await cluster().startMaster();
  await startStoppedWorkers(cluster());
  expect(await data.check(shuffle)).toBe(data.total);
  await healed(cluster());
  expect(await shuffle.verify()).toEqual([]);
});
