import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { connect, planReads, type Shuffle } from 'shoal';
import { expect, it } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { closedAfterTest, expectFailure, readRecords, type Row, sharedCluster, writeMap } from './fixture.ts';

const cluster = sharedCluster({ mode: 'inline', config: { 'rss.worker.flush.queue.capacity': 32 } });

/** Every map writes so many records of 100 bytes to each partition. */
async function table(maps: number, records: number[]): Promise<Shuffle> {
  const shuffle = await cluster.createShuffle({ maps, partitions: records.length });
  const rows = records.flatMap((count, partition) => Array<Row>(count).fill([partition, Buffer.alloc(100)]));
  for (let map = 0; map < maps; map++) await writeMap(shuffle, map, rows);
  return shuffle;
}

it('joins small partitions, slices hot ones, and pairs every left record with every right one once', async () => {
  const left = await table(8, [1, 1, 0, 40, 1, 20, 0, 1]);
  const right = await table(4, [1, 1, 1, 1, 0, 30, 0, 1]);
  const plan = await planReads([left, right], { targetBytes: 10_000 });
  expect(plan[0]).toEqual({ partitions: { from: 0, to: 3 }, bytes: 2800 });
  expect(plan[1]).toEqual({
    partitions: { from: 3, to: 4 },
    maps: [
      { from: 0, to: 2 },
      { from: 0, to: 4 },
    ],
    bytes: 8400,
  });
  const joined = Array<number>(8).fill(0);
  for (const { partitions, maps, bytes } of plan) {
    const sides = await Promise.all(
      [left, right].map((side, at) => readRecords(side, partitions, { maps: maps?.[at] })),
    );
    expect([sides.flat().length * 100, bytes <= 10_000]).toEqual([bytes, true]);
    for (const { partition } of sides[0]!)
      joined[partition]! += sides[1]!.filter((one) => one.partition === partition).length;
  }
  expect(joined).toEqual([1, 1, 0, 40, 0, 600, 0, 1].map((pairs) => pairs * 32));

  const outer = await planReads([left, right], { targetBytes: 10_000, whole: [1] });
  expect(new Set(outer.flatMap(({ maps }) => (maps ? JSON.stringify(maps[1]) : [])))).toEqual(
    new Set(['{"from":0,"to":4}']),
  );
});

it('waits for the maps, and refuses shuffles that do not line up', async () => {
  const late = await cluster.createShuffle({ maps: 1, partitions: 2 });
  const planning = planReads([late], { targetBytes: 2 });
  await writeMap(late, 0, [[1, 'abc']]);
  expect(await planning).toEqual([{ partitions: { from: 0, to: 2 }, bytes: 3 }]);
  const other = await table(1, [1]);
  await expectFailure(() => planReads([late, other], { targetBytes: 1 }), 'INVALID_ARGUMENT', '[2, 1]');
});

it('reads a hot partition as 16 slices with at most 1.5 times the disk bytes of reading it once', async () => {
  const { address, workers } = await startCluster({ workers: 1 });
  const app = closedAfterTest(
    await connect({ master: address, name: 'skew', config: { 'rss.push.data.replicate': false } }),
  );
  const shuffle = await app.createShuffle({ maps: 64, partitions: 4 });
  const rows = Array.from({ length: 64 }, (): Row => [1, randomBytes(4000)]);
  await Promise.all(Array.from({ length: 64 }, (_, map) => writeMap(shuffle, map, rows)));
  await shuffle.sync();
  const plan = await planReads([shuffle], { targetBytes: 4 * 64 * 4000 });
  expect(plan).toHaveLength(16);

  const bytesRead = (): number =>
    Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${workers[0]!.pid}/io`, 'utf8'))![1]);
  const start = bytesRead();
  for (const { partitions, maps } of plan)
    expect(await readRecords(shuffle, partitions, { maps: maps![0] })).toHaveLength(256);
  const sliced = bytesRead() - start;
  await readRecords(shuffle, 1);
  const once = bytesRead() - start - sliced;
  expect([once > 16_000_000, sliced / once < 1.5]).toEqual([true, true]);
});
