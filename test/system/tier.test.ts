// The tier on a real S3 server, behind a proxy that counts and spoils requests.
import { CreateMultipartUploadCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { nameObject, objectKey } from '#common/remote/object-names';
import type { Config, DaemonProcess } from '#daemon/local/daemon-process';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { emptyShuffle, writtenShuffle } from '../faults/fixture.ts';
import { httpGet, restartMaster, startCluster } from '../support/cluster.ts';
import { waitFor, workerStatus } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import { replaceWorkers } from '../support/elastic.ts';
import { testsOnLoopbackOnly } from '../support/s3-loopback.ts';
import { S3Proxy } from '../support/s3-proxy.ts';
import { S3Server } from '../support/s3-server.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const BUCKET = 'shuffle';
const GIB = 2 ** 30;
const PLAIN = { 'rss.compression.codec': 'none' };

let server: S3Server;
let proxy: S3Proxy;

function start(prefix: string, workers: number, capacity?: string, more?: Config): Promise<ProcessCluster> {
  const disks = capacity && { 'rss.worker.base.dirs': `${temporaryFolder()}:capacity=${capacity}` };
  const config = { 'rss.storage.remote': `s3://${BUCKET}/${prefix}`, ...disks, ...more };
  return startCluster({ workers, config, env: proxy.env() });
}

async function objectsOf(prefix: string) {
  return (await server.objects(BUCKET, `${prefix}/`)).filter(({ key }) => !key.endsWith('/cluster'));
}

testsOnLoopbackOnly(import.meta.filename, () => {
  beforeAll(async () => {
    server = await S3Server.start(BUCKET);
    proxy = await S3Proxy.start(server);
  });
  beforeEach(async () => {
    proxy.pageSize = undefined;
    await proxy.heal();
  });
  afterAll(async () => {
    await proxy.stop();
    await server.stop();
  });

  it.each([
    ['large', 3, '64m', { maps: 10, partitions: 96, records: 5100, recordBytes: 20_000 }],
    ['tiny', 2, '32m', { maps: 80, partitions: 4000, records: 4000, recordBytes: 1000 }],
  ])(
    'takes five times the disks in %s blocks with few requests, and new workers read it',
    async (name, workers, capacity, shape) => {
      const cluster = await start(name, workers, capacity);
      const data = new Dataset(shape);
      proxy.requests.length = 0;
      const shuffle = await writtenShuffle(cluster, data, PLAIN);
      await replaceWorkers(cluster, workers);
      const hasMarker = async (worker: DaemonProcess) =>
        !worker.running || Boolean((await workerStatus(worker)).tier?.marker);
      await waitFor(
        'the new workers',
        async () => (await Promise.all(cluster.workers.map(hasMarker))).includes(false) && 'one is not ready',
      );
      const gib = (await objectsOf(name)).reduce((total, { bytes }) => total + bytes, 0) / GIB;
      const written = proxy.requests
        .splice(0)
        .filter(({ path }) => !/\/(probes\/|cluster$)|^\/shuffle\/?$/.test(path)).length;
      expect(await data.check(shuffle)).toBe(data.total);
      expect(written / gib).toBeLessThanOrEqual(100);
      expect(proxy.count() / gib).toBeLessThanOrEqual(300);
      await shuffle.delete();
      await waitFor('the objects to go', async () => (await objectsOf(name)).length > 0 && 'some are left');
    },
  );

  it('loses nothing to a store that throttles, garbles, cuts off and goes away', async () => {
    const cluster = await start('faults', 1, '128m');
    const data = new Dataset({ maps: 6, records: 2500, recordBytes: 20_000 });
    proxy.inject('slowDown', { kinds: ['begin', 'part'], times: 3 });
    proxy.inject('flipUpload', { kinds: ['part', 'put'], times: 2 });
    proxy.inject('loseReply', { kinds: ['complete'], times: 1 });
    const shuffle = await emptyShuffle(cluster, data, PLAIN);
    await data.commit(shuffle, [0, 1, 2]);
    expect(proxy.count('complete')).toBeGreaterThan(0);

    await proxy.refuse();
    const writing = data.commit(shuffle, [3, 4, 5]);
    const overview = async () => (await httpGet(cluster.master, '/api/v1/cluster')).body;
    await waitFor('a report', async () => !(await overview()).includes('object store') && 'there is none');
    await proxy.heal();
    await writing;

    await replaceWorkers(cluster);
    proxy.inject('slowDown', { kinds: ['get'], times: 2 });
    proxy.inject('cutShort', { kinds: ['get'], times: 2 });
    const afterBatch = (count: number) =>
      count % 5000 < 3 && proxy.inject('flipDownload', { kinds: ['get'], times: 1 });
    expect(await data.check(shuffle, afterBatch)).toBe(data.total);
    await proxy.heal();
    expect(await shuffle.verify()).toEqual([]);

    const paths = [
      'cluster',
      'events',
      'settings?limit=1000',
      'status',
      `shuffles/${shuffle.handle.id}/locations`,
    ];
    const pages = await Promise.all(paths.map((path) => httpGet(cluster.master, `/api/v1/${path}`)));
    const shown = [
      ...pages.map(({ body }) => body),
      cluster.master.log,
      ...cluster.workers.map(({ log }) => log),
    ];
    for (const secret of [server.secretKey, server.accessKey]) expect(shown.join()).not.toContain(secret);
  });

  it('sweeps its own orphans page by page, and leaves a cluster with the same prefix alone', async () => {
    const [own, other] = [await start('shared', 1), await start('shared', 1)];
    const data = new Dataset();
    const shuffles = [await writtenShuffle(own, data), await writtenShuffle(other, data)];
    await Promise.all([replaceWorkers(own), replaceWorkers(other)]);
    const keyOf = (index: number, stamp: number) => {
      const { id } = shuffles[index]!.handle;
      return `shared/${objectKey(id, nameObject({ application: id, stamp }))}`;
    };
    const leave = async (Key: string) => {
      await server.client.send(new PutObjectCommand({ Bucket: BUCKET, Key, Body: 'left behind' }));
      await server.client.send(new CreateMultipartUploadCommand({ Bucket: BUCKET, Key }));
    };
    const strangers = [keyOf(1, 1), keyOf(0, 1).replace('shared', 'shared2')];
    for (const key of strangers) await leave(key);
    const kept = await server.objects(BUCKET, 'shared');
    for (let stamp = 1; stamp <= 7; stamp++) await leave(keyOf(0, stamp));

    proxy.pageSize = 2;
    await restartMaster(own);
    await waitFor('the sweep', () => !own.master.log.includes('removed 14 orphans') && 'it has not ended');
    expect(await server.objects(BUCKET, 'shared')).toEqual(kept);
    expect(await server.unfinished(BUCKET, 'shared')).toEqual(strangers);
    for (const shuffle of shuffles) expect(await data.check(shuffle)).toBe(data.total);
  });

  it('refuses to start on a wrong bucket or credential, and starts while the store is away', async () => {
    const config = { 'rss.storage.remote': 's3://absent/x' };
    await expect(ProcessCluster.start({ config, env: proxy.env() })).rejects.toThrow(/s3:\/\/absent.*bucket/);
    const cluster = await start('starting', 0);
    const env = { ...proxy.env(), AWS_SECRET_ACCESS_KEY: 'not-the-secret' };
    await expect(cluster.startWorker(0, { env })).rejects.toThrow(/the secret key is wrong/);
    expect(cluster.workers[0]!.log).not.toContain('not-the-secret');
    await proxy.refuse();
    expect((await cluster.startWorker(0)).log).toContain('starting without the object store');
    const data = new Dataset();
    expect(await data.check(await writtenShuffle(cluster, data))).toBe(data.total);
  });
});
