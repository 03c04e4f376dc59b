// The tier on a shared folder, which needs nothing but Node. test/system/tier.test.ts has it on S3.
import { mkdirSync, readdirSync, renameSync, rmdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { FrameType } from '#common/data/frame';
import { encode } from '#common/protocol/messages';
import { startSecure } from '../security/fixture.ts';
import { restartMaster, startCluster } from '../support/cluster.ts';
import { waitFor } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import { replaceWorkers } from '../support/elastic.ts';
import { masterClient } from '../support/master-client.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { WorkerConnection } from '../wire/transport.ts';
import { writtenShuffle } from './fixture.ts';

const tierIn = (folder: string) => ({ 'rss.storage.remote': pathToFileURL(folder).href });

function objectsIn(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => /\/.*\./.test(name));
}

test('five times the disks, on two threads each, outlives every worker and the master, and then goes', async () => {
  const [store, disks] = [temporaryFolder(), temporaryFolder()];
  const dirs = ['a', 'b'].map((name) => `${join(disks, name)}:capacity=8m`).join();
  const cluster = await startCluster({
    config: { ...tierIn(store), 'rss.worker.base.dirs': dirs, 'rss.worker.threads': 2 },
  });
  const data = new Dataset({ maps: 8, partitions: 64, records: 2600, recordBytes: 8000 });
  const shuffle = await writtenShuffle(cluster, data, { 'rss.compression.codec': 'none' });
  await replaceWorkers(cluster, 0, 'SIGUSR2');
  await restartMaster(cluster);
  await cluster.startWorker();
  expect(await data.check(shuffle)).toBe(data.total);
  expect(await shuffle.verify()).toEqual([]);
  expect(objectsIn(store).length).toBeGreaterThan(4);
  await shuffle.delete();
  await waitFor('the objects to go', () => objectsIn(store).join());
});

test('a file system that is not mounted is not written to, and costs no map', async () => {
  const store = join(temporaryFolder(), 'mount');
  mkdirSync(store);
  const cluster = await startCluster({ workers: 1, config: tierIn(store) });
  const data = new Dataset();
  const shuffle = await writtenShuffle(cluster, data);
  await replaceWorkers(cluster);
  renameSync(store, `${store} elsewhere`);
  mkdirSync(store);
  const reading = data.check(shuffle);
  const worker = cluster.workers.at(-1)!;
  await waitFor('a warning', () => !worker.log.includes('cannot use the object store') && 'there is none');
  rmdirSync(store);
  renameSync(`${store} elsewhere`, store);
  expect(await reading).toBe(data.total);
});

test('another application cannot read an object, by its name or by its own', async () => {
  const {
    cluster,
    secret,
    join: joinAs,
  } = await startSecure({ workers: 1, config: tierIn(temporaryFolder()) });
  const data = new Dataset({ maps: 1 });
  const shuffle = await (await joinAs('alice')).createShuffle(data.dimensions);
  await data.commit(shuffle);
  await replaceWorkers(cluster);
  expect(await data.check(shuffle)).toBe(data.total);

  const [alice, bob] = ['alice', 'bob'].map((user) =>
    masterClient(cluster.address, 30_000, secret.token(user)),
  );
  onTestFinished(() => [alice, bob].forEach((master) => master!.close()));
  const { layout } = await alice!.call('OpenShuffle', { shuffle: shuffle.handle.id });
  const { pass, application } = await bob!.call('JoinApplication', { id: 'other', name: 'other' });
  const { host, fetchPort, store } = layout!.locations[0]!.copies[0]!;
  using connection = new WorkerConnection(host, fetchPort);
  await connection.exchange(FrameType.authenticate, Buffer.from(encode('Authenticate', { pass })));
  const ask = (name: string) =>
    connection.request('manifests', {
      key: { shuffle: shuffle.handle.id, range: 0, epoch: 1, store: name },
      attempts: { digest: 'e3b0c44298fc1c149afbf4c8996fb924', attempts: Buffer.alloc(0) },
      partitions: { from: 0, to: 1 },
    });
  await expect(ask(store)).rejects.toMatchObject({ code: 'PERMISSION_DENIED' });
  await expect(ask(store.replace(/^[^.]+/, application))).rejects.toMatchObject({ code: 'NOT_FOUND' });
  await expect(ask(`${application}.1/../${store}`)).rejects.toMatchObject({ code: 'NOT_FOUND' });
});
