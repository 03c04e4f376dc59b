import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sum } from '#common/collections';
import { MANIFEST_PARTITION } from '#common/protocol/batch';
import { IntervalSet } from '#common/protocol/interval-set';
import { decode } from '#common/protocol/messages';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import { BatchList } from '../../src/storage/index/batch-list.ts';
import {
  BLOCK_PREFIX_BYTES,
  decodeBlockPrefix,
  encodeBlock,
  STORE_FORMAT,
} from '../../src/storage/index/block-format.ts';
import { decodePage } from '../../src/storage/index/page-format.ts';
import { PageTable } from '../../src/storage/index/page-table.ts';
import { FewAttempts } from '../../src/storage/index/selection.ts';
import { streamsIn } from '../../src/storage/index/stream-table.ts';
import { copiesWith, listFrom, rowOf, rowsOf } from './lists.ts';

/** Shrinking lists that fill several pages takes minutes. */
const OPTIONS = { ...SEEDED, numRuns: 20, endOnFailure: true };

const copies = copiesWith(40);
const partition = fc.oneof({ arbitrary: below(6), weight: 20 }, fc.constant(MANIFEST_PARTITION));
const fields = fc.record({
  copy: below(2),
  attempt: below(40),
  partition,
  number: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
  sizeBytes: fc.integer({ min: 4, max: 2 ** 19 }),
  form: below(3),
  fragment: fc.boolean(),
});
const rows = listOf(fields, 800, 1).map((list) => {
  let end = 0;
  return list
    .map((one, position) => rowOf({ ...one, position }))
    .sort((a, b) => a.partition - b.partition || a.attempt - b.attempt)
    .map((row) => ({ ...row, offset: (end += row.sizeBytes) - row.sizeBytes }));
});

it("finds the batches of any partition, or of one attempt in it, through the index's pages", () => {
  const property = fc.property(rows, partition, fc.option(below(40), { freq: 2 }), (all, from, attempt) => {
    const { index, pages, streams } = encodeBlock('shuffle', listFrom(all), copies);
    const [table, block] = [new PageTable(pages), { format: STORE_FORMAT, streams }];
    const found = new BatchList<typeof block>();
    const few = attempt === null ? undefined : new FewAttempts([attempt], copies.attempts);
    for (const number of table.within({ from, to: from + 1 }, few)) {
      const { offset, sizeBytes, crc, dataOffset } = table.at(number);
      const page = index.subarray(offset, offset + sizeBytes);
      expect(crc32(page)).toBe(crc);
      decodePage(block, page, dataOffset, found, few);
    }
    const isWanted = (row: (typeof all)[0]) =>
      row.partition === from && row.attempt === (attempt ?? row.attempt);
    expect(rowsOf(found).filter(isWanted)).toEqual(all.filter(isWanted));
  });
  fc.assert(property, OPTIONS);
});

it("gives the block's lengths in its prefix, and each stream's size and positions in its summary", () => {
  const property = fc.property(rows, (all) => {
    const { head, index, streams, dataBytes } = encodeBlock('shuffle', listFrom(all), copies);
    const summary = head.subarray(BLOCK_PREFIX_BYTES);
    expect(decodeBlockPrefix(head)).toEqual({
      format: STORE_FORMAT,
      summaryBytes: summary.length,
      indexBytes: index.length,
      dataBytes: sum(all, ({ sizeBytes }) => sizeBytes),
      summaryCrc: crc32(summary),
    });
    const listed = [...streamsIn(decode('BlockSummary', summary), dataBytes)];
    expect(listed.map(({ ids, idAt, ...rest }) => ({ ...rest, id: ids[idAt] }))).toEqual(
      Array.from(streams.attempts, (attempt, at) => {
        const own = all.filter((row) => row.attempt === attempt && row.copy === streams.copies[at]);
        return {
          range: streams.copies[at],
          epoch: 1,
          id: attempt,
          map: attempt >> 1,
          sizeBytes: sum(own, ({ sizeBytes }) => sizeBytes),
          manifest: own.some((row) => row.partition === MANIFEST_PARTITION),
          positions: new IntervalSet(own.map(({ position }) => ({ from: position, to: position + 1 })))
            .intervals,
        };
      }),
    );
  });
  fc.assert(property, OPTIONS);
});

it('refuses a prefix with any one bit flipped', () => {
  const { head } = encodeBlock('shuffle', listFrom([rowOf({})]), copies);
  for (let bit = 0; bit < BLOCK_PREFIX_BYTES * 8; bit++) {
    const damaged = Buffer.from(head);
    damaged[bit >> 3]! ^= 1 << (bit & 7);
    expect(decodeBlockPrefix(damaged)).toBeUndefined();
  }
});
