// "Segments" of docs/file-format.md. It throws at damage, where the page says to skip.
import { deepStrictEqual, ok } from 'node:assert';
import { crc32 } from 'node:zlib';
import { type Batch, unpackBatches } from './batches.ts';
import { type BlockSummary, decode } from './schema.ts';

export interface Block {
  summary: BlockSummary;
  index: Buffer;
  data: Buffer;
}

function numbers(bytes: Buffer, offset: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => bytes.readUInt32LE(offset + index * 4));
}

/** The whole blocks. */
export function readBlocks(segment: Buffer): Block[] {
  const blocks = [];
  for (let at = 0; at + 28 <= segment.length;) {
    const [format, summaryBytes, indexBytes, dataBytes, summaryCrc, prefixCrc] = numbers(segment, at + 4, 6);
    deepStrictEqual(
      [segment.toString('latin1', at, at + 4), format, prefixCrc],
      ['SHBK', 1, crc32(segment.subarray(at, at + 24))],
    );
    at += 28;
    const summary = segment.subarray(at, (at += summaryBytes!));
    const index = segment.subarray(at, (at += indexBytes!));
    const data = segment.subarray(at, (at += dataBytes!));
    if (at > segment.length) break;
    deepStrictEqual(crc32(summary), summaryCrc);
    blocks.push({ summary: decode('BlockSummary', summary) as BlockSummary, index, data });
  }
  return blocks;
}

/** Finds a partition's batches through the index, and checks each against its entry. */
export function batchesIn({ summary, index, data }: Block, wanted: number): Batch[] {
  const batches = [];
  for (const [place, { firstPartition, lastPartition, entries, crc }] of summary.pages.entries()) {
    if (wanted < firstPartition || wanted > lastPartition) continue;
    const page = index.subarray(place * 256 * 24).subarray(0, entries * 24);
    deepStrictEqual(crc32(page), crc);
    for (let entry = 0; entry < entries; entry++) {
      const [partition, stream, number, position, offset, length] = numbers(page, entry * 24, 6);
      if (partition !== wanted) continue;
      const batch = unpackBatches(data.subarray(offset, offset! + (length! % 2 ** 31)))[0]!;
      const { attempt, positions } = summary.streams[stream!]!;
      deepStrictEqual(
        [batch.partition, batch.number, batch.attempt, batch.flags !== 0],
        [partition, number, attempt, length! >= 2 ** 31],
      );
      ok(positions.some(({ from, to }) => from <= position! && position! < to));
      batches.push(batch);
    }
  }
  return batches;
}
