import assert from 'node:assert/strict';
import { pino } from 'pino';
import { hasCode } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import type { Disk } from '#worker/disk/disk';
import { encodeBlock } from '#worker/storage/block-format';
import { listEntries } from '#worker/storage/entries';
import { BAD_CHECKSUM, IndexCache } from '#worker/storage/index-cache';
import { restoreBlocks } from '#worker/storage/recovery';
import { scanSegment } from '#worker/storage/scan';
import { readChecked } from '#worker/storage/scrub';
import type { Segments } from '#worker/storage/segments';
import type { Store } from '#worker/storage/store';
import type { StoreIo } from '#worker/storage/store-io';
import { StoredShuffle } from '#worker/storage/stored-shuffle';
import { entryOf, streamsOf } from '../../packages/worker/test/storage/entries.ts';
import type { Dice } from '../simulator/world/dice.ts';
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
    const { head, index } = encodeBlock('shuffle', entries);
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
  const io = { read } as StoreIo;
  const store = { id: 'store', clock: systemClock, log, io, index: new IndexCache(io, 2 ** 20) } as Store;
  const shuffle = new StoredShuffle('shuffle', store, {} as Segments, Promise.resolve());
  const scanned = await scanSegment({ read } as Disk, 'segment', file.length);
  restoreBlocks(shuffle, [{ path: 'segment', sizeBytes: file.length, blocks: scanned }]);

  let intact = 0;
  for (const copy of shuffle.copies.values()) {
    const entries = await listEntries(copy, { from: 0, to: 3 }, () => true).catch((error: unknown) => {
      if (hasCode(error, BAD_CHECKSUM)) return [];
      throw error;
    });
    for (const [index, batch] of (await readChecked(copy, entries)).entries()) {
      if (batch) assert.deepEqual(batch.bytes, written[entries[index]!.position]);
      if (batch) intact++;
    }
  }
  return intact;
}
