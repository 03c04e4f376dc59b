// A segment is a sequence of blocks, one per flush. Numbers are little-endian.
//
//   prefix    0 magic "SHBK"   4 format   8 summary length   12 index length   16 data length
//            20 CRC-32 of the summary     24 CRC-32 of the prefix up to here
//   summary  a BlockSummary message
//   index    an entry per batch, in pages of 256:
//             0 partition   4 stream   8 number   12 position   16 offset in the data
//            20 length, plus 2^31 for a fragment
//   data     the batches, sorted stably by (partition, map)
import { crc32 } from '@node-rs/crc32';
import { getOrAdd } from '#common/collections';
import { MANIFEST_PARTITION } from '#common/protocol/batch';
import { IntervalSet } from '#common/protocol/interval-set';
import { encode, type FreedStreams, type IndexPage } from '#common/protocol/messages';
import type { Stream } from '../copies/copy.ts';
import { BatchList, type Source } from './batch-list.ts';

/** One number covers a store's directory and everything in it. */
export const STORE_FORMAT = 1;
export const BLOCK_PREFIX_BYTES = 28;
export const INDEX_ENTRY_BYTES = 24;
export const PAGE_BYTES = 256 * INDEX_ENTRY_BYTES;

const MAGIC = 0x4b424853;
const FRAGMENT_BIT = 2 ** 31;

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
  readonly streams: Stream[];
}

/** The batches must be in the order of the data. */
export function encodeBlock(shuffle: string, batches: BatchList): EncodedBlock {
  const streams = new Map<Stream, { number: number; positions: number[]; manifest: boolean }>();
  const index = Buffer.allocUnsafeSlow(batches.length * INDEX_ENTRY_BYTES);
  const newStream = () => ({ number: streams.size, positions: [], manifest: false });
  let dataBytes = 0;
  for (let row = 0, at = 0; row < batches.length; row++) {
    const stream = getOrAdd(streams, batches.stream(row), newStream);
    stream.positions.push(batches.position(row));
    stream.manifest ||= batches.partition(row) === MANIFEST_PARTITION;
    at = index.writeUInt32LE(batches.partition(row), at);
    at = index.writeUInt32LE(stream.number, at);
    at = index.writeUInt32LE(batches.number(row), at);
    at = index.writeUInt32LE(batches.position(row), at);
    at = index.writeUInt32LE(dataBytes, at);
    at = index.writeUInt32LE(batches.sizeBytes(row) + (batches.isFragment(row) ? FRAGMENT_BIT : 0), at);
    dataBytes += batches.sizeBytes(row);
  }

  const pages = describePages(index);
  const summary = encode('BlockSummary', {
    shuffle,
    pages,
    streams: [...streams].map(([{ copy, attempt, map }, { positions, manifest }]) => {
      const held = new IntervalSet();
      for (const position of Uint32Array.from(positions).sort()) held.add(position);
      return {
        range: copy.key.range,
        epoch: copy.key.epoch,
        attempt,
        map,
        manifest,
        positions: [...held.intervals],
      };
    }),
  });
  return {
    head: headOf(summary, index.length, dataBytes),
    index,
    dataBytes,
    pages,
    streams: [...streams.keys()],
  };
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

function describePages(index: Buffer): IndexPage[] {
  return Array.from({ length: Math.ceil(index.length / PAGE_BYTES) }, (_, number) => {
    const page = index.subarray(number * PAGE_BYTES, (number + 1) * PAGE_BYTES);
    return {
      firstPartition: page.readUInt32LE(0),
      lastPartition: page.readUInt32LE(page.length - INDEX_ENTRY_BYTES),
      entries: page.length / INDEX_ENTRY_BYTES,
      crc: crc32(page),
    };
  });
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

export function decodePage<S extends Source>(block: S, page: Buffer): BatchList<S> {
  const batches = new BatchList<S>(page.length / INDEX_ENTRY_BYTES);
  for (let at = 0; at < page.length; at += INDEX_ENTRY_BYTES) {
    const length = page.readUInt32LE(at + 20);
    batches.add(block, {
      partition: page.readUInt32LE(at),
      stream: page.readUInt32LE(at + 4),
      number: page.readUInt32LE(at + 8),
      position: page.readUInt32LE(at + 12),
      offset: page.readUInt32LE(at + 16),
      sizeBytes: length % FRAGMENT_BIT,
      fragment: length >= FRAGMENT_BIT,
    });
  }
  return batches;
}
