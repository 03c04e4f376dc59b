import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { openShuffle, type Shuffle } from 'shoal';
import { expect, it } from 'vitest';
import { closedAfterTest, expectFailure, writeMap } from '../sdk/fixture.ts';
import { reusedCluster, segmentsOf, testApplication } from './fixture.ts';

const cluster = reusedCluster({ workers: 2 });

/** A reader in a session of its own, which has had the only batch, and has yet to hear of the end. */
async function nearlyRead(rpcTimeout: string): Promise<{ shuffle: Shuffle; finish: () => Promise<unknown> }> {
  const shuffle = await (await testApplication(cluster())).createShuffle({ maps: 1, partitions: 1 });
  await writeMap(shuffle, 0, [[0, 'first output']]);
  const reader = closedAfterTest(
    await openShuffle(shuffle.handle, { config: { 'rpc.timeout': rpcTimeout } }),
  );
  const batches = reader.read(0)[Symbol.asyncIterator]();
  expect((await batches.next()).value).toHaveLength(1);
  return { shuffle, finish: () => batches.next() };
}

async function replaceOutput(shuffle: Shuffle): Promise<void> {
  await shuffle.sync();
  for (const worker of [0, 1]) rmSync(segmentsOf(cluster(), worker, shuffle)[0]!);
  expect(await shuffle.verify()).toEqual([0]);
  const writer = shuffle.writer(0);
  writer.write(0, Buffer.from('other output'));
  expect(await writer.commit({ allowChange: true })).toEqual({ won: true });
}

it('a read whose output was replaced fails, though the master is away when it ends', async () => {
  const { shuffle, finish } = await nearlyRead('50s');
  await replaceOutput(shuffle);
  await cluster().master.kill();
  const failure = expectFailure(finish, 'UNAVAILABLE', 'replaced by different output');
  await Promise.all([failure, sleep(1500).then(() => cluster().startMaster())]);
});

it('a read that the master cannot confirm within rss.rpc.timeout fails, and may be retried', async () => {
  const { finish } = await nearlyRead('2s');
  await cluster().master.kill();
  await expect(finish()).rejects.toMatchObject({
    code: 'UNAVAILABLE',
    retryable: true,
    message: expect.stringMatching(/cannot confirm that shuffle .* did not change during this read/),
  });
});

it('a read of a shuffle that is deleted before its end is not taken as confirmed', async () => {
  const { shuffle, finish } = await nearlyRead('50s');
  await replaceOutput(shuffle);
  await shuffle.delete();
  await expectFailure(finish, 'NOT_FOUND', shuffle.handle.id);
});
