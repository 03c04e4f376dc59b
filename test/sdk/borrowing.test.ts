import { toReadable } from 'shoal';
import { expect, test } from 'vitest';
import { Dataset } from '../support/dataset.ts';
import { expectFailure, sharedCluster } from './fixture.ts';

const cluster = sharedCluster({ config: { 'rss.worker.fetch.chunk.size': '128k' } });
const data = new Dataset({ maps: 1, partitions: 1, records: 4000, recordBytes: 1000 });
const written = Array.from({ length: data.total }, (_, index) => data.record(0, index));
const RAW = { 'rss.compression.codec': 'none' };

function countChanged(records: readonly Uint8Array[]): number {
  expect(records).toHaveLength(written.length);
  return records.filter((record, index) => !written[index]!.equals(record)).length;
}

test('a read that borrows uses its buffers again, and never those of a read that keeps its records', async () => {
  const shuffle = await cluster.createShuffle(data.dimensions, RAW);
  await data.commit(shuffle);
  const [kept, borrowed, copied]: [Uint8Array[], Uint8Array[], Uint8Array[]] = [[], [], []];
  for await (const batch of shuffle.read(0)) kept.push(...batch);
  for await (const batch of shuffle.read(0, { borrow: true })) {
    // The chunks that were asked for ahead arrive meanwhile.
    await new Promise(setImmediate);
    borrowed.push(...batch);
    copied.push(...Array.from(batch, (record) => record.slice()));
  }
  expect([countChanged(kept), countChanged(copied)]).toEqual([0, 0]);
  expect(countChanged(borrowed)).toBeGreaterThan(0);
});

test('a stream, which reads ahead, refuses a read that borrows', async () => {
  const shuffle = await cluster.createShuffle(data.dimensions);
  await expectFailure(() => toReadable(shuffle.read(0, { borrow: true })), 'INVALID_ARGUMENT', 'borrow');
});
