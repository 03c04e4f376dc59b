// The release knows no zstd. Each of its parts meets a current one that asks for it.
import * as current from 'shoal';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Codec, ZSTD_FEATURE } from '#common/protocol/batch';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { prepareGroup } from '../ha/fixture.ts';
import { closedAfterTest, expectFailure } from '../sdk/fixture.ts';
import { healed } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import { askMaster } from '../support/master-client.ts';
import { buildReleased } from '../support/released.ts';

const data = new Dataset({ maps: 2, partitions: 4, records: 200, recordBytes: 20_000 });

async function releasedCluster(): Promise<{ cluster: ProcessCluster; released: typeof current }> {
  const { executable, sdk } = await buildReleased();
  const config = { 'rss.worker.flush.queue.capacity': 32, 'rss.worker.timeout': '5s' };
  const cluster = await ProcessCluster.start({ workers: 3, executable, config });
  onTestFinished(() => cluster.stop());
  return { cluster, released: (await import(sdk)) as typeof current };
}

async function askingForZstd({ address }: { address: string }): Promise<current.Application> {
  const config = { 'rss.compression.codec': 'zstd' };
  return closedAfterTest(await current.connect({ master: address, id: 'job', name: 'job', config }));
}

async function codecOf(cluster: { address: string }, { handle }: current.Shuffle): Promise<number> {
  const { shape } = await askMaster(cluster, (master) =>
    master.call('OpenShuffle', { shuffle: handle.id, features: [ZSTD_FEATURE] }),
  );
  return shape!.codec;
}

test('a released master gives LZ4 shuffles, which both SDKs read, and there is one warning', async () => {
  const { cluster, released } = await releasedCluster();
  const warn = vi.spyOn(process, 'emitWarning');
  onTestFinished(() => warn.mockRestore());
  const app = await askingForZstd(cluster);
  for (const name of ['first', 'second']) {
    const shuffle = await app.createShuffle({ ...data.dimensions, name });
    await data.commit(shuffle);
    expect(await codecOf(cluster, shuffle)).toBe(Codec.lz4);
    expect(await data.check(shuffle)).toBe(data.total);
    expect(await data.check(closedAfterTest(await released.openShuffle(shuffle.handle)))).toBe(data.total);
  }
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/uses lz4.*too old for zstd/), 'ShoalWarning']]);
});

test('released workers store and repair zstd, and the released SDK is told to upgrade', async () => {
  const { cluster, released } = await releasedCluster();
  await cluster.master.kill('SIGTERM');
  await cluster.startMaster({ executable: undefined });
  await healed(cluster);
  const options = { ...data.dimensions, name: 'packed' };
  const shuffle = await (await askingForZstd(cluster)).createShuffle(options);
  await data.commit(shuffle);
  expect(await codecOf(cluster, shuffle)).toBe(Codec.zstd);

  const old = closedAfterTest(await released.connect({ master: cluster.address, id: 'job', name: 'job' }));
  const own = await old.createShuffle(data.dimensions);
  const handles = await old.shuffles();
  expect(handles.map(({ id }) => id)).toEqual([shuffle.handle.id, own.handle.id]);
  const advice = /compressed with zstd.*upgrade the client/;
  await expectFailure(() => released.openShuffle(handles[0]!), 'UNSUPPORTED', advice);
  await expectFailure(() => old.createShuffle(options), 'UNSUPPORTED', advice);

  await cluster.workers[0]!.kill('SIGKILL');
  await healed(cluster);
  await cluster.workers[1]!.kill('SIGKILL');
  expect(await data.check(shuffle)).toBe(data.total);
});

test('a released master, which would let any client in, refuses a store with a zstd shuffle', async () => {
  const { cluster } = await releasedCluster();
  await cluster.master.kill('SIGTERM');
  await cluster.startMaster({ executable: undefined });
  await (await askingForZstd(cluster)).createShuffle(data.dimensions);
  await cluster.master.kill('SIGTERM');
  const { executable } = await buildReleased();
  await expect(cluster.startMaster({ executable })).rejects.toThrow(/has format 2.*upgrade Shoal/);
});

test('a group grants zstd only once no released master can lead it', async () => {
  const { executable } = await buildReleased();
  const group = await prepareGroup();
  await Promise.all([0, 1].map((index) => group.startMaster(index)));
  await group.settled();
  await group.startWorker();
  const app = await askingForZstd(group);
  const granted = async () => codecOf(group, await app.createShuffle(data.dimensions));
  expect(await granted()).toBe(Codec.lz4);

  await group.startMaster(2, undefined, executable);
  expect(await group.settled()).not.toBe(2);
  expect(await granted()).toBe(Codec.lz4);

  await group.masters[2]!.kill('SIGTERM');
  await group.startMaster(2);
  await expect.poll(granted).toBe(Codec.zstd);

  // The store now keeps released masters out, so one that is away no longer matters.
  await (await group.leader()).kill('SIGTERM');
  expect(await granted()).toBe(Codec.zstd);
});
