import { readFileSync } from 'node:fs';
import { openShuffle } from 'shoal';
import { expect, it } from 'vitest';
import { writtenShuffle } from '../faults/fixture.ts';
import { startCluster } from '../support/cluster.ts';
import { Dataset } from '../support/dataset.ts';

const ONE_COPY = { 'rss.push.data.replicate': false, 'rss.compression.codec': 'none' };

it.each([
  ['full batches', { maps: 4, partitions: 8, records: 1000, recordBytes: 4000 }, 100, 304],
  ['tiny batches', { maps: 100, partitions: 2000, records: 2000, recordBytes: 64 }, 1000, 480],
])('200 readers of %s keep a worker within its memory', async (_, shape, batches, limitMiB) => {
  const cluster = await startCluster({ workers: 1, config: { 'rss.worker.flush.queue.capacity': 512 } });
  const shuffle = await writtenShuffle(cluster, new Dataset(shape), ONE_COPY);
  await shuffle.sync();
  const read = async (index: number): Promise<number> => {
    // Attachments with different settings share no connection.
    await using own = await openShuffle(shuffle.handle, {
      config: { 'rss.rpc.timeout': `${60_000 + index}ms` },
    });
    const maps: number[] = [];
    for await (const { map } of own.read({ from: 0, to: shape.partitions }))
      if (maps.push(map) === batches) break;
    return maps.length;
  };
  expect(await Promise.all(Array.from({ length: 200 }, (_, index) => read(index)))).toEqual(
    Array(200).fill(batches),
  );
  const peakKiB = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${cluster.workers[0]!.pid}/status`, 'utf8'))![1];
  expect(Number(peakKiB) / 1024).toBeLessThan(limitMiB);
});
