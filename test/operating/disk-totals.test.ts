import { statfsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Overview } from '#common/protocol/messages';
import { httpGet, startCluster } from '../support/cluster.ts';

test('directories and workers on one disk count it once', async () => {
  const cluster = await startCluster({ workers: 0, config: { 'rss.disk.space.safe.watermark.size': '1m' } });
  for (const index of [0, 1]) {
    const directories = ['a', 'b'].map((name) => join(cluster.directory, `${name}${index}`));
    await cluster.startWorker(index, { config: { 'rss.worker.base.dirs': directories.join() } });
  }
  const { now } = JSON.parse((await httpGet(cluster.master, '/api/v1/cluster')).body) as Overview;
  const gauge = /^shoal_master_free_bytes\S* (\S+)/m.exec(
    (await httpGet(cluster.master, '/metrics')).body,
  )![1];
  const { bavail, bsize } = statfsSync(cluster.directory);
  // Other tests write to the same disk meanwhile.
  for (const total of [now!.freeBytes, Number(gauge)]) expect(Math.round(total / (bavail * bsize))).toBe(1);
});
