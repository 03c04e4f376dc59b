// Each test needs 5 GiB of disk, and the second as much memory for its writers.
import { open } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { crc32 } from '@node-rs/crc32';
import { expect, it } from 'vitest';
import { seededBytes } from '#client/jobs/random-bytes';
import { MAX_RECORD_BYTES, MIB } from '#common/protocol/limits';
import { decode } from '#common/protocol/messages';
import { BLOCK_PREFIX_BYTES, decodeBlockPrefix } from '#worker/storage/index/block-format';
import { readMetric } from '#bench/rig/read-metric';
import { locationsOf, segmentsOf, testApplication, writtenShuffle } from '../faults/fixture.ts';
import { restartWorker, startCluster } from '../support/cluster.ts';
import { run } from '../support/command.ts';
import { Dataset } from '../support/dataset.ts';

const ONE_RAW_COPY = { 'rss.push.data.replicate': false, 'rss.compression.codec': 'none' };
const DEFAULT_POOL = { 'rss.worker.flush.queue.capacity': 512 };

async function mapsInFirstBlock(segment: string): Promise<number> {
  const file = await open(segment);
  const { buffer } = await file.read(Buffer.alloc(MIB), 0, MIB, 0).finally(() => file.close());
  const summary = buffer.subarray(BLOCK_PREFIX_BYTES).subarray(0, decodeBlockPrefix(buffer)!.summaryBytes);
  return decode('BlockSummary', summary).streams.length;
}

it('one map writes more than 4 GiB to one partition in one location, and it all comes back after a restart', async () => {
  const cluster = await startCluster({ workers: 1, config: DEFAULT_POOL });
  const data = new Dataset({ maps: 1, partitions: 1, records: 110_000, recordBytes: 40_000 });
  let bytes = 0;
  for (let index = 0; index < data.total; index++) bytes += data.record(0, index).length;
  expect(bytes).toBeGreaterThan(2 ** 32);

  const shuffle = await writtenShuffle(cluster, data, ONE_RAW_COPY);
  expect(await locationsOf(cluster, shuffle)).toHaveLength(1);
  await shuffle.sync();
  await restartWorker(cluster, 0, 'SIGTERM');
  expect(await shuffle.sizes()).toEqual([bytes]);
  expect(await data.check(shuffle)).toBe(data.total);
});

it("sixteen maps interleave a 256 MiB record each, and the reader's memory stays near one record", async () => {
  const cluster = await startCluster({ workers: 1, config: DEFAULT_POOL });
  // One request in flight each makes the writers take turns.
  const application = await testApplication(cluster, { ...ONE_RAW_COPY, 'rss.push.data.maxReqsInFlight': 1 });
  const shuffle = await application.createShuffle({ maps: 16, partitions: 1 });
  const noise = seededBytes(1)(MAX_RECORD_BYTES + 16);
  const recordOf = (map: number): Buffer => noise.subarray(map, map + MAX_RECORD_BYTES);
  const writers = Array.from({ length: 16 }, (_, map) => shuffle.writer(map));
  writers.forEach((writer, map) => writer.write(0, recordOf(map)));
  await Promise.all(writers.map((writer) => writer.commit()));
  expect(await mapsInFirstBlock(segmentsOf(cluster, 0, shuffle)[0]!)).toBeGreaterThan(1);

  const reader = fileURLToPath(new URL('read-and-weigh.js', import.meta.url));
  const outcome = await run(process.execPath, [reader, JSON.stringify(shuffle.handle)], {
    timeoutMs: 400_000,
  });
  expect(outcome).toMatchObject({ code: 0, stderr: '' });
  const { records, idleBytes, peakBytes } = JSON.parse(outcome.stdout) as {
    records: { map: number }[];
    idleBytes: number;
    peakBytes: number;
  };
  const fetchedBytes = await readMetric(cluster.workers[0]!, 'shoal_worker_fetched_bytes_total');
  const [idle, peak, fetched] = [idleBytes, peakBytes, fetchedBytes].map((bytes) => Math.round(bytes / MIB));
  console.log(`The reader took ${idle} MiB idle and ${peak} MiB at its peak, and fetched ${fetched} MiB.`);
  expect(records.toSorted((a, b) => a.map - b.map)).toEqual(
    writers.map((_, map) => ({ map, length: MAX_RECORD_BYTES, crc: crc32(recordOf(map)) })),
  );
  // Two is the floor: the one being put together, and the last, which the reader's own loop still holds.
  expect(peakBytes - idleBytes).toBeLessThan(3 * MAX_RECORD_BYTES);
});
