import { execFileSync } from 'node:child_process';
import { readdirSync, readlinkSync, statSync, truncateSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'shoal';
import { describe, expect, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { closedAfterTest } from '../sdk/fixture.ts';
import { startCluster } from '../support/cluster.ts';
import { Dataset } from '../support/dataset.ts';
import { flipByte, segmentsIn } from '../support/store-files.ts';

const data = new Dataset({ maps: 2, partitions: 1, records: 1000, recordBytes: 20_000 });

async function stored() {
  const cluster = await startCluster();
  const config = { 'rss.compression.codec': 'none' };
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'zero-copy', config }));
  const shuffle = await app.createShuffle(data.dimensions);
  await data.commit(shuffle);
  await shuffle.sync();
  const counts = (name: string) =>
    Promise.all(cluster.workers.map((one) => readMetric(one, `shoal_worker_${name}_bytes_total`)));
  await data.check(shuffle);
  const serving = (await counts('fetched')).findIndex((bytes) => bytes > 0);
  const [segment] = segmentsIn(cluster.workerDirectories(serving)[0]!);
  return {
    shuffle,
    worker: cluster.workers[serving]!,
    segment: segment!,
    count: async (name: string) => (await counts(name))[serving]!,
  };
}

describe.runIf(process.platform === 'linux')('a worker that sends from the page cache', () => {
  test('copies little, also for a reader that lets the socket fill, and keeps no deleted file open', async () => {
    const { shuffle, worker, count } = await stored();
    let batches = 0;
    await data.check(shuffle, () => batches++ % 100 === 0 && sleep(20));
    expect(await count('zero_copy')).toBeGreaterThan(0.7 * (await count('fetched')));
    await shuffle.delete();
    const folder = `/proc/${worker.pid}/fd`;
    const targetOf = (name: string) =>
      statSync(`${folder}/${name}`, { throwIfNoEntry: false })?.isFile()
        ? readlinkSync(`${folder}/${name}`)
        : '';
    await expect.poll(() => readdirSync(folder).map(targetOf).join()).not.toContain('.segment');
  });

  test.each<[string, (segment: string) => void]>([
    [
      'leaves the cache',
      (segment) => execFileSync('dd', [`if=${segment}`, 'iflag=nocache', 'count=0', 'status=none']),
    ],
    ['is cut short', (segment) => truncateSync(segment, 4096)],
    ['is damaged', (segment) => flipByte(segment, statSync(segment).size - 100_000)],
  ])('still gives a whole read when its file %s in the middle', async (_, change) => {
    const { shuffle, segment } = await stored();
    let batches = 0;
    expect(await data.check(shuffle, () => ++batches === 20 && change(segment))).toBe(data.total);
  });
});
