import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { MANIFEST_PARTITION } from '#common/protocol/batch';
import { IntervalSet } from '#common/protocol/interval-set';
import { decode } from '#common/protocol/messages';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import {
  BLOCK_PREFIX_BYTES,
  decodeBlockPrefix,
  decodePage,
  encodeBlock,
  PAGE_BYTES,
  STORE_FORMAT,
} from '../../src/storage/index/block-format.ts';
import { type Block, pagesFor, rowsIn } from '../../src/storage/index/block-index.ts';
import { entriesOf, type Entry, entryOf, listFrom, streamsOf } from './lists.ts';

/** Shrinking lists that fill several pages takes minutes. */
const OPTIONS = { ...SEEDED, numRuns: 20, endOnFailure: true };

const streams = [...streamsOf(0, 3), ...streamsOf(1, 2)];
const partition = fc.oneof({ arbitrary: below(6), weight: 20 }, fc.constant(MANIFEST_PARTITION));
const fields = fc.record({
  partition,
  number: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
  sizeBytes: fc.integer({ min: 48, max: 2 ** 19 }),
  fragment: fc.boolean(),
});
const entries = listOf(fc.tuple(below(streams.length), fields), 800, 1).map((list) =>
  list
    .map(([stream, one], position) => entryOf(streams[stream]!, { ...one, position }))
    .sort((a, b) => a.partition - b.partition),
);

function describeEntry({ stream, partition, number, position, sizeBytes, fragment }: Entry): string {
  return [streams.indexOf(stream), partition, number, position, sizeBytes, fragment].join();
}

it("finds a copy's batches of any partition, and their offsets, through the index", () => {
  const property = fc.property(entries, partition, (all, from) => {
    const { index, pages, streams: numbered } = encodeBlock('shuffle', listFrom(all));
    const block = { pages, streams: numbered } as unknown as Block;
    const { copy } = streams[0]!;
    const span = { from, to: from + 1 };
    const found = pagesFor(block, span).flatMap((number) => {
      const page = index.subarray(number * PAGE_BYTES, (number + 1) * PAGE_BYTES);
      expect(crc32(page)).toBe(pages[number]!.crc);
      const batches = decodePage(block, page);
      return entriesOf(batches.select(rowsIn(batches, copy, span)));
    });
    let end = 0;
    const expected = all
      .map((entry) => ({ entry, offset: (end += entry.sizeBytes) - entry.sizeBytes }))
      .filter(({ entry }) => entry.partition === from && entry.stream.copy === copy);
    expect(found.map(describeEntry)).toEqual(expected.map(({ entry }) => describeEntry(entry)));
    expect(found.map(({ offset }) => offset)).toEqual(expected.map(({ offset }) => offset));
  });
  fc.assert(property, OPTIONS);
});

it("gives the block's lengths in its prefix, and each stream's positions in its summary", () => {
  const property = fc.property(entries, (all) => {
    const { head, index, streams: numbered } = encodeBlock('shuffle', listFrom(all));
    const summary = head.subarray(BLOCK_PREFIX_BYTES);
    expect(decodeBlockPrefix(head)).toEqual({
      format: STORE_FORMAT,
      summaryBytes: summary.length,
      indexBytes: index.length,
      dataBytes: all.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
      summaryCrc: crc32(summary),
    });
    expect(decode('BlockSummary', summary).streams).toEqual(
      numbered.map((stream) => {
        const own = all.filter((entry) => entry.stream === stream);
        return {
          range: stream.copy.key.range,
          epoch: 1,
          attempt: stream.attempt,
          map: stream.map,
          manifest: own.some((entry) => entry.partition === MANIFEST_PARTITION),
          positions: new IntervalSet(own.map(({ position }) => ({ from: position, to: position + 1 })))
            .intervals,
        };
      }),
    );
  });
  fc.assert(property, OPTIONS);
});

it('refuses a prefix with any one bit flipped', () => {
  const { head } = encodeBlock('shuffle', listFrom([entryOf(streams[0]!, {})]));
  for (let bit = 0; bit < BLOCK_PREFIX_BYTES * 8; bit++) {
    const damaged = Buffer.from(head);
    damaged[bit >> 3]! ^= 1 << (bit & 7);
    expect(decodeBlockPrefix(damaged)).toBeUndefined();
  }
});
