// A segment is a sequence of blocks, one per flush. Numbers are little-endian.
//
//   prefix    0 magic "SHBK"   4 format   8 summary length   12 index length   16 data length
//            20 CRC-32 of the summary     24 CRC-32 of the prefix up to here
//   summary  a BlockSummary message, with the table of stream-table.ts
//   index    an entry per batch, in the pages of page-format.ts
//   data     the batches, sorted stably by (partition, map), and then the manifests by (range, map)
import { crc32 } from '@node-rs/crc32';
import { encode, type FreedStreams, type IndexPage } from '#common/protocol/messages';
import { VarintWriter } from '#common/protocol/varints';
import type { Attempts } from '../copies/attempts.ts';
import type { Copies } from '../copies/copy.ts';
import type { BatchList } from './batch-list.ts';
import { type BlockStreams, encodePage, PAGE_ENTRIES } from './page-format.ts';
import { encodeStreams } from './stream-table.ts';

/** One number covers a store's directory and everything in it. */
export const STORE_FORMAT = 2;
export const BLOCK_PREFIX_BYTES = 28;

const MAGIC = 0x4b424853;

export interface BlockPrefix {
  readonly format: number;
  readonly summaryBytes: number;
  readonly indexBytes: number;
  readonly dataBytes: number;
  readonly summaryCrc: number;
}

export interface EncodedBlock {
  /** The head is the prefix and the summary. */
  readonly head: Buffer;
  readonly index: Buffer;
  readonly dataBytes: number;
  readonly pages: IndexPage[];
  readonly streams: BlockStreams;
}

/** The batches must be in the order of the data. The same batches always give the same bytes. */
export function encodeBlock(shuffle: string, batches: BatchList, copies: Copies): EncodedBlock {
  const { streams, streamOfRow, attempts, streamTable } = encodeStreams(batches, copies);
  const { index, pages, dataBytes } = encodeIndex(batches, streamOfRow, copies.attempts);
  const summary = encode('BlockSummary', { shuffle, pages, attempts, streamTable });
  return { head: headOf(summary, index.length, dataBytes), index, dataBytes, pages, streams };
}

export function encodeIndex(
  batches: BatchList,
  streamOfRow: Uint32Array,
  attempts: Pick<Attempts, 'mapOf'>,
): Pick<EncodedBlock, 'index' | 'pages' | 'dataBytes'> {
  const out = new VarintWriter();
  const pages: IndexPage[] = [];
  let dataBytes = 0;
  for (let from = 0; from < batches.length; from += PAGE_ENTRIES) {
    const to = Math.min(from + PAGE_ENTRIES, batches.length);
    const [start, dataOffset] = [out.length, dataBytes];
    encodePage(out, batches, from, to, streamOfRow);
    let [lowestMap, highestMap] = [Infinity, 0];
    for (let row = from; row < to; row++) {
      const map = attempts.mapOf(batches.attempt(row));
      lowestMap = Math.min(lowestMap, map);
      highestMap = Math.max(highestMap, map);
      dataBytes += batches.sizeBytes(row);
    }
    pages.push({
      firstPartition: batches.partition(from),
      lastPartition: batches.partition(to - 1),
      entries: to - from,
      crc: crc32(out.written(start)),
      sizeBytes: out.length - start,
      dataOffset,
      lowestMap,
      highestMap,
    });
  }
  return { index: out.written(), pages, dataBytes };
}

/** A block with no batches, which tells a restarted worker to pass over these streams of other blocks. */
export function encodeFreed(shuffle: string, freed: FreedStreams[]): Buffer {
  return headOf(encode('BlockSummary', { shuffle, freed }), 0, 0);
}

function headOf(summary: Uint8Array, indexBytes: number, dataBytes: number): Buffer {
  const head = Buffer.allocUnsafe(BLOCK_PREFIX_BYTES + summary.length);
  [MAGIC, STORE_FORMAT, summary.length, indexBytes, dataBytes, crc32(summary)].forEach((field, place) =>
    head.writeUInt32LE(field, place * 4),
  );
  head.writeUInt32LE(crc32(head.subarray(0, 24)), 24);
  head.set(summary, BLOCK_PREFIX_BYTES);
  return head;
}

/** Gives undefined if these bytes are not an intact prefix. */
export function decodeBlockPrefix(bytes: Buffer): BlockPrefix | undefined {
  if (bytes.readUInt32LE(0) !== MAGIC || bytes.readUInt32LE(24) !== crc32(bytes.subarray(0, 24)))
    return undefined;
  return {
    format: bytes.readUInt32LE(4),
    summaryBytes: bytes.readUInt32LE(8),
    indexBytes: bytes.readUInt32LE(12),
    dataBytes: bytes.readUInt32LE(16),
    summaryCrc: bytes.readUInt32LE(20),
  };
}
