// The Java client with no engine, beside the TypeScript SDK, on real daemons.
import { statSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { openShuffle, type Shuffle } from 'shoal';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { FullHandle } from '#client/handle';
import type { Config } from '#daemon/local/daemon-process';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { readMetric } from '#bench/rig/read-metric';
import { emptyShuffle, locationsOf, reusedCluster, segmentsOf, writtenShuffle } from '../faults/fixture.ts';
import { startSecure } from '../security/fixture.ts';
import { healed } from '../support/cluster-state.ts';
import { freeze, restartMaster, startCluster } from '../support/cluster.ts';
import { Authority } from '../support/credentials.ts';
import { Dataset } from '../support/dataset.ts';
import { flipByte } from '../support/store-files.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { sharedJavaPeer } from './support/java-peer.ts';
import { FULL } from './support/matrix.ts';

const java = sharedJavaPeer();

function open(cluster: ProcessCluster, data: Dataset, shuffle?: Shuffle, config?: Config): Promise<unknown> {
  const settings = { 'rss.master.address': cluster.address, ...config };
  return java('open', { config: settings, data: data.shape, id: shuffle?.handle.id });
}

async function runMap(map: number, halfway?: () => unknown): Promise<unknown> {
  await java('begin', { map });
  if (halfway) {
    await java('write', { to: 20 });
    await halfway();
  }
  await java('write', { from: halfway ? 20 : 0 });
  return java('commit');
}

async function readAll(): Promise<unknown> {
  await java('pin');
  return java('read');
}

describe('on a sound cluster', () => {
  const cluster = reusedCluster({ workers: 2 });

  it.each([
    ['hash', 'lz4', { partitions: 8, records: 3000 }],
    ['sort', 'none', { partitions: 3000, records: 5000, recordBytes: 40 }],
    ['sort', 'lz4', { partitions: 3, records: 40, recordBytes: 100_000 }],
    ['hash', 'zstd', { partitions: 8, records: 3000 }],
    ['sort', 'zstd', { partitions: 3, records: 40, recordBytes: 100_000 }],
  ])('each client reads what both wrote (%s, %s, %j)', async (mode, codec, shape) => {
    const data = new Dataset({ maps: 4, ...shape });
    const config = { 'rss.shuffle.writer.mode': mode, 'rss.compression.codec': codec };
    const shuffle = await emptyShuffle(cluster(), data, config);
    await open(cluster(), data, shuffle, config);
    await data.commit(shuffle, [0, 2]);
    expect([await runMap(1), await runMap(3), await runMap(0)]).toEqual([true, true, false]);
    expect(await data.check(shuffle)).toBe(data.total);
    expect(await readAll()).toBe(data.total);
  });

  it('the SDK reads a shuffle that Java created', async () => {
    const data = new Dataset({ maps: 1 });
    const { handle } = await emptyShuffle(cluster(), data);
    const id = (await open(cluster(), data)) as string;
    await runMap(0);
    const shuffle = await openShuffle({ ...handle, id });
    onTestFinished(() => shuffle.close());
    expect(await data.check(shuffle)).toBe(data.total);
  });

  it('waiting for winners ends at its deadline', async () => {
    await open(cluster(), new Dataset(), undefined, { 'rss.stage.end.timeout': '100ms' });
    await expect(java('pin')).rejects.toMatchObject({ code: 'MAPS_PENDING' });
  });

  it.each([
    ['rss.rpc.timeout', 'commit'],
    ['rss.limit.inflight.timeout', 'write'],
    ['rss.stage.end.timeout', 'pin'],
  ])('a pause of the JVM does not count against %s', async (key, step) => {
    const data = new Dataset({ maps: 1, records: 100 });
    const shuffle = await emptyShuffle(cluster(), data);
    await open(cluster(), data, shuffle, { [key]: '4s' });
    await java('begin', { map: 0 });
    const pid = (await java('pid')) as number;
    const awaited = { commit: [cluster().master], write: cluster().workers }[step] ?? [];
    const thaws = awaited.map(freeze);
    const outcome = java(step).then(() => 'done', String);
    await sleep(300);
    process.kill(pid, 'SIGSTOP');
    await sleep(4000);
    process.kill(pid, 'SIGCONT');
    // The answer comes only after the JVM has had the time to give up.
    await sleep(300);
    for (const thaw of thaws) thaw();
    if (step === 'pin') await data.commit(shuffle);
    expect(await outcome).toBe('done');
  });

  it('a read does not end while the master cannot vouch for its winners', async () => {
    const data = new Dataset({ maps: 1, records: 100 });
    await open(cluster(), data, await writtenShuffle(cluster(), data), { 'rss.rpc.timeout': '2s' });
    await java('pin');
    expect(await java('read', { limit: data.total })).toBe(data.total);
    await cluster().master.kill();
    await expect(java('read')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await expect(java('read')).rejects.toMatchObject({ code: 'CLOSED' });
  });

  it.each([{ maps: -1 }, { partitions: -1 }])(
    'a shuffle of %j is refused as it was asked for',
    async (shape) => {
      const config = { 'rss.master.address': cluster().address };
      await expect(
        java('open', { config, data: { ...new Dataset().shape, ...shape } }),
      ).rejects.toMatchObject({ code: 'INVALID_ARGUMENT', message: expect.stringMatching(/not -1$/) });
    },
  );

  describe('with damage', () => {
    const data = new Dataset({ maps: 1, partitions: 1, records: 2000 });

    /** Each worker's segment has a wrong byte at its share of the file. */
    async function damage(shuffle: Shuffle, shares: number[]): Promise<void> {
      await shuffle.sync();
      for (const [worker, share] of shares.entries()) {
        const segment = segmentsOf(cluster(), worker, shuffle)[0]!;
        flipByte(segment, Math.floor(statSync(segment).size * share));
      }
    }

    async function damaged(...shares: number[]): Promise<Shuffle> {
      const shuffle = await writtenShuffle(cluster(), data);
      await damage(shuffle, shares);
      await open(cluster(), data, shuffle);
      return shuffle;
    }

    it('a read takes each batch from the copy that has it whole', async () => {
      await damaged(0.3, 0.6);
      expect(await readAll()).toBe(data.total);
    });

    it("a batch that no copy has is a loss, and a rerun in Java has the SDK's fingerprint", async () => {
      const shuffle = await damaged(0.5, 0.5);
      await expect(readAll()).rejects.toMatchObject({ code: 'DATA_LOST', maps: [0] });
      expect(await shuffle.verify()).toEqual([0]);
      expect(await runMap(0)).toBe(true);
      expect(await readAll()).toBe(data.total);
    });

    it('a read is void if a map that it has read is replaced by different output', async () => {
      const shuffle = await damaged();
      await java('pin');
      expect(await java('read', { limit: data.total })).toBe(data.total);
      await damage(shuffle, [0.5, 0.5]);
      expect(await shuffle.verify()).toEqual([0]);
      await java('begin', { map: 0 });
      await java('write', { to: 10 });
      expect(await java('commit', { allowChange: true })).toBe(true);

      await expect(java('read')).rejects.toThrow(/replaced by different output/);
      expect(await readAll()).toBe(10);
    });
  });
});

describe('under faults', () => {
  const data = new Dataset({ maps: 3, partitions: 12, records: 240, recordBytes: 60_000 });
  const faults = {
    killed: (cluster: ProcessCluster, index: number) => cluster.workers[index]!.kill('SIGKILL'),
    frozen: (cluster: ProcessCluster, index: number) => onTestFinished(freeze(cluster.workers[index]!)),
  };

  it.each(FULL ? (['killed', 'frozen'] as const) : (['killed'] as const))(
    'a worker that is %s during a write, and later another during a read, costs nothing',
    async (fault) => {
      const cluster = await startCluster({ workers: 3, config: { 'rss.worker.timeout': '3s' } });
      const shuffle = await emptyShuffle(cluster, data);
      await open(cluster, data, shuffle);
      await runMap(0);
      await runMap(1, () => faults[fault](cluster, 0));
      await runMap(2);
      expect((await locationsOf(cluster, shuffle)).some(({ epoch }) => epoch > 1)).toBe(true);
      await faults.killed(cluster, 0);
      await healed(cluster);

      await java('pin');
      expect(await java('read', { limit: 5 })).toBe(5);
      await faults[fault](cluster, 1);
      expect(await java('read')).toBe(data.total - 5);
    },
  );

  it('a tiny pool and small locations only slow it down, through a restart of the master', async () => {
    const config = { 'rss.worker.flush.queue.capacity': 2, 'rss.worker.location.maxSize': '1m' };
    const cluster = await startCluster({ workers: 2, config });
    const shuffle = await emptyShuffle(cluster, data);
    await open(cluster, data, shuffle);
    await runMap(0);
    expect(await readMetric(cluster.master, 'shoal_master_revives_total')).toBeGreaterThan(0);
    await runMap(1, () => restartMaster(cluster));
    await runMap(2);
    expect(await readAll()).toBe(data.total);
    expect(await data.check(shuffle)).toBe(data.total);
  });

  it('with a secret, the shuffles of a deleted application are gone, and not closed', async () => {
    const { cluster, join } = await startSecure({ workers: 1 });
    const application = await join('ann');
    const handle: FullHandle = (await application.createShuffle({ maps: 3, partitions: 12 })).handle;
    const config = { 'rss.master.address': cluster.address };
    await java('open', { config, data: data.shape, id: `${handle.id}#${handle.credential}` });
    await application.delete();
    // The client finds that out by itself when it next refreshes its pass.
    await sleep(11_000);
    await expect(runMap(0)).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });

  it('with no worker left, a write ends with a typed error and cannot be committed', async () => {
    const cluster = await startCluster({ workers: 1 });
    await open(cluster, data, undefined, { 'rss.rpc.timeout': '1s', 'rss.register.shuffle.max.retry': 0 });
    await expect(runMap(0, () => faults.killed(cluster, 0))).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await expect(java('commit')).rejects.toMatchObject({ code: 'CLOSED' });
  });
});

it('takes new certificates without a restart, and keeps the old while the files are unreadable', async () => {
  const folder = temporaryFolder();
  const issueAll = (): Record<'daemons' | 'client', Record<string, string>> => {
    const authority = new Authority(folder);
    return { daemons: authority.issue('daemon'), client: authority.issue('java') };
  };
  const files = issueAll();
  const cluster = await startCluster({ workers: 1, config: { ...files.daemons, 'tls.mutual': true } });
  const reconnect = async (): Promise<void> => {
    await Promise.all([cluster.master.kill('SIGTERM'), cluster.workers[0]!.kill('SIGTERM')]);
    await cluster.startMaster();
    await cluster.startWorker(0);
  };
  const data = new Dataset({ maps: 3 });
  await open(cluster, data, undefined, files.client);
  await runMap(0);

  // The new authority has the same name and files, and trusts nothing that the old one signed.
  issueAll();
  await reconnect();
  await runMap(1);

  writeFileSync(files.client['tls.cert.file']!, '-----BEGIN CERTIF');
  await reconnect();
  await runMap(2);
  expect(await readAll()).toBe(data.total);
});
