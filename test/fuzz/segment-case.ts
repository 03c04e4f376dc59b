import assert from 'node:assert/strict';
import { pino } from 'pino';
import { hasCode } from '#common/errors';
import type { Disk } from '#worker/disk/disk';
import { newCopy } from '#worker/storage/copies/copy';
import { BatchList } from '#worker/storage/index/batch-list';
import { encodeBlock } from '#worker/storage/index/block-format';
import { BAD_CHECKSUM, BlockIndex, newPageCache } from '#worker/storage/index/block-index';
import { scanSegment } from '#worker/storage/medium/scan';
import { type Plan, readChecked } from '#worker/storage/read-batches';
import { recoverBlocks } from '#worker/storage/recovery';
import { entryOf, listFrom, streamsOf } from '../../packages/worker/test/storage/lists.ts';
import type { Dice } from '../support/dice.ts';
import { mutate } from './mutate.ts';
import { batchOf } from './wire-cases.ts';

const log = pino({ level: 'silent' });

/** A damaged segment gives only batches that were written, each under its own name. Gives how many. */
export async function segmentCase(dice: Dice, damage = mutate): Promise<number> {
  const [stream] = streamsOf(0, 1);
  const written = Array.from({ length: 6 }, (_, number) =>
    batchOf(dice.bytes(dice.between(0, 60)), { number, partition: number >> 1, attempt: stream!.attempt }),
  );
  const blocks = [
    [0, 1, 2],
    [3, 4, 5],
  ].flatMap((numbers) => {
    const entries = numbers.map((number) =>
      entryOf(stream!, {
        number,
        position: number,
        partition: number >> 1,
        sizeBytes: written[number]!.length,
      }),
    );
    const { head, index } = encodeBlock('shuffle', listFrom(entries));
    return [head, index, ...numbers.map((number) => written[number]!)];
  });
  const file = damage(Buffer.concat(blocks), dice);

  const read: Disk['read'] = (_path, extents) => {
    for (const { position, targets } of extents) {
      let at = position;
      for (const target of targets) {
        assert.equal(file.copy(target, 0, at), target.length, 'a read went past the end of the file');
        at += target.length;
      }
    }
    return Promise.resolve();
  };
  const medium = { read, confirmWorking: () => Promise.resolve() };
  const index = new BlockIndex(newPageCache(2 ** 20));
  const copy = newCopy(stream!.copy.key, 'segment');
  const scanned = await scanSegment({ read } as Disk, 'segment', file.length);
  recoverBlocks({ index, medium, log, copyOf: () => copy }, [
    { path: 'segment', sizeBytes: file.length, blocks: scanned },
  ]);

  const plan: Plan = new BatchList();
  try {
    await index.scan(copy, { from: 0, to: 3 }, (page, row) => plan.addFrom(page, row));
  } catch (error) {
    if (hasCode(error, BAD_CHECKSUM)) return 0;
    throw error;
  }
  const batches = await readChecked(medium, plan);
  for (const [row, batch] of batches.entries())
    if (batch) assert.deepEqual(batch.bytes, written[plan.position(row)]);
  return batches.filter(Boolean).length;
}
