// One MiniCluster for jobs of every kind, and its settings.
import { expect, test } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import { readMetric } from '#bench/rig/read-metric';
import { startCluster } from '../support/cluster.ts';
import { emptied } from '../support/cluster-state.ts';
import { onShoal, subpartitions } from './support/config.ts';
import { Exchange, total } from './support/exchange.ts';
import { applicationsOf, expectWhole, onEachFlink, shufflesOf } from './support/fixture.ts';

const STREAMING = { 'execution.runtime-mode': 'streaming', 'execution.checkpointing.interval': '200ms' };

onEachFlink((driver, version) => {
  test('keeps jobs apart, shows each by its id, and leaves a streaming job alone', async () => {
    const shoal = await startCluster();
    // The jobs take turns at four slots.
    const flink = await driver().miniCluster({ ...onShoal(shoal), 'slot.idle.timeout': '500ms' });
    const stream = new Exchange(driver(), flink, { edge: 'hash', maps: 2 });
    const flow = stream.hold('writing');
    await stream.start(STREAMING);
    await stream.reached('writing', 2);

    // Their graphs are alike, and so are the ids of their results.
    const jobs = [1000, 2000].map((records) => new Exchange(driver(), flink, { records, reducers: 1 }));
    const holds = jobs.map((job) => job.hold('reduce'));
    for (const job of jobs) await (await job.start()).reached('reduce');
    for (const { id } of jobs) {
      expect(await applicationsOf(shoal.master, id)).toMatchObject([
        { origin: { engine: `Flink ${version}`, id } },
      ]);
      const stage = (await flink.job(id)).vertices[0]!.id;
      expect(await shufflesOf(shoal.master, id)).toMatchObject([{ maps: 3, copies: 2, origin: { stage } }]);
    }
    expect(await applicationsOf(shoal.master, stream.id)).toEqual([]);
    for (const [index, job] of jobs.entries()) {
      holds[index]!();
      await expectWhole(job);
      await expect.poll(() => applicationsOf(shoal.master, job.id)).toEqual([]);
    }

    await shoal.stop();
    flow();
    await expectWhole(stream);
  });

  // No master is there, and nothing may fall back, so these jobs would fail if they used Shoal.
  test('leaves hybrid partitions to Flink', async () => {
    const hybrid = { 'execution.batch-shuffle-mode': 'ALL_EXCHANGES_HYBRID_FULL' };
    const flink = await driver().miniCluster({ ...onShoal({ address: '127.0.0.1:1' }), ...hybrid });
    await expectWhole(await new Exchange(driver(), flink, { maps: 2 }).start(hybrid));
  });

  test('leaves a cached stream to Flink, for the next job to read', async () => {
    const shoal = await startCluster();
    const job = new Exchange(driver(), await driver().miniCluster(onShoal(shoal)));
    await expectWhole(await job.start({}, 'cached'));
    expect(job.runs('map')).toHaveLength(3);
    await emptied(shoal);
  });

  test("compresses as Shoal's or Flink's settings say", async () => {
    const shoal = await startCluster();
    const pushed = (): Promise<number> => readMetric(shoal.workers[0]!, 'shoal_worker_pushed_bytes_total');
    const results = new Set<string>();
    async function bytesWith(config: Config): Promise<number> {
      const [flink, before] = [await driver().miniCluster({ ...onShoal(shoal), ...config }), await pushed()];
      results.add(total(await expectWhole(await new Exchange(driver(), flink).start())).checksum);
      return (await pushed()) - before;
    }
    const lz4 = await bytesWith({});
    expect(await bytesWith({ 'taskmanager.network.compression.codec': 'NONE' })).toBeGreaterThan(1.5 * lz4);
    expect(await bytesWith({ 'taskmanager.network.compression.codec': 'ZSTD' })).toBeLessThan(0.7 * lz4);
    const both = { 'shoal.compression.codec': 'zstd', 'taskmanager.network.compression.codec': 'LZO' };
    expect(await bytesWith(both)).toBeLessThan(0.7 * lz4);
    expect(driver().log).toContain("Flink's choice of compression has no effect");
    expect(results.size).toBe(1);
  });

  test("takes its buffers from Flink's network memory", async () => {
    const small = {
      'taskmanager.network.sort-shuffle.min-buffers': 512,
      'taskmanager.memory.network.min': '2m',
      'taskmanager.memory.network.max': '2m',
    };
    const flink = await driver().miniCluster({ ...onShoal(await startCluster()), ...small });
    await expectWhole(await new Exchange(driver(), flink).start());
    await expect(new Exchange(driver(), flink, { reducers: 0 }).run(subpartitions(100))).rejects.toThrow(
      'Insufficient number of network buffers: required 100',
    );
  });

  test('refuses a bad setting at the start, and warns of one that has no effect', async () => {
    const start = (config: Config): Promise<unknown> =>
      driver().miniCluster({ ...onShoal({ address: '127.0.0.1:1' }), ...config });
    await expect(start({ 'shoal.push.data.replicate': 'twice' })).rejects.toThrow(
      'shoal.push.data.replicate is "twice"',
    );
    await start({
      'shoal.push.memry': '1m',
      'shoal.stage.end.timeout': '1s',
      'taskmanager.memory.framework.off-heap.batch-shuffle.size': '32m',
    });
    await expect.poll(() => driver().log).toContain('the nearest is shoal.push.memory');
    await expect.poll(() => driver().log).toContain('shoal.stage.end.timeout has no effect');
    await expect.poll(() => driver().log).toContain('batch-shuffle.size has no effect');
  });
});
