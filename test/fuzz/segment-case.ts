import assert from 'node:assert/strict';
import { pino } from 'pino';
import { hasCode } from '#common/errors';
import { Form, shortestForm, writeShort } from '#common/protocol/short-batch';
import { VarintWriter } from '#common/protocol/varints';
import type { Disk } from '#worker/disk/disk';
import { BatchList } from '#worker/storage/index/batch-list';
import { encodeBlock } from '#worker/storage/index/block-format';
import { BAD_CHECKSUM, BlockIndex, newPageCache } from '#worker/storage/index/block-index';
import { scanSegment } from '#worker/storage/medium/scan';
import { type Plan, readChecked } from '#worker/storage/read-batches';
import { recoverBlocks } from '#worker/storage/recovery';
import { copiesWith, listFrom, rowOf } from '../../packages/worker/test/storage/lists.ts';
import type { Dice } from '../support/dice.ts';
import { mutate } from './mutate.ts';
import { batchOf } from './wire-cases.ts';

const log = pino({ level: 'silent' });

/** A damaged segment gives only batches that were written, each under its own name. Gives how many. */
export async function segmentCase(dice: Dice, damage = mutate): Promise<number> {
  const attempt = '00'.repeat(16);
  const written = Array.from({ length: 6 }, (_, number) =>
    batchOf(dice.bytes(dice.between(0, 60)), { number, partition: number >> 1, attempt }),
  );
  const stored = written.map((whole, number) => {
    if (number % 2 === 0) return { form: Form.whole, bytes: whole };
    const [form, short] = [shortestForm(whole, 0, whole.length), new VarintWriter()];
    writeShort(short, whole, 0, whole.length, form);
    return { form, bytes: short.written() };
  });
  const blocks = [0, 3].flatMap((first) => {
    const own = stored.slice(first, first + 3);
    const rows = own.map(({ form, bytes }, at) =>
      rowOf({
        number: first + at,
        position: first + at,
        partition: (first + at) >> 1,
        form,
        sizeBytes: bytes.length,
      }),
    );
    const { head, index } = encodeBlock('shuffle', listFrom(rows), copiesWith(1));
    return [head, index, ...own.map(({ bytes }) => bytes)];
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
  const medium = { read, cached: () => undefined, confirmWorking: () => Promise.resolve() };
  const copies = copiesWith(0);
  const index = new BlockIndex(newPageCache(2 ** 20), copies);
  const scanned = await scanSegment({ read } as Disk, 'segment', file.length);
  recoverBlocks({ copies, medium, log, found: (block) => index.add(block) }, [
    { path: 'segment', sizeBytes: file.length, blocks: scanned },
  ]);

  const plan: Plan = new BatchList();
  try {
    await index.scan(copies.at(0), { from: 0, to: 3 }, (page, row) => plan.addFrom(page, row));
  } catch (error) {
    if (hasCode(error, BAD_CHECKSUM)) return 0;
    throw error;
  }
  const batches = await readChecked({ medium, attempts: copies.attempts }, plan);
  for (const [row, batch] of batches.entries())
    if (batch) assert.deepEqual(batch.bytes, written[plan.position(row)]);
  return batches.filter(Boolean).length;
}
