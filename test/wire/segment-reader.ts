// "Segments" of docs/file-format.md. It throws at damage, where the page says to skip.
import { deepStrictEqual, ok } from 'node:assert';
import { crc32 } from 'node:zlib';
import protobuf from 'protobufjs';
import { type Batch, unpackBatches, wholeOf } from './batches.ts';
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
      ['SHBK', 2, crc32(segment.subarray(at, at + 24))],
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

function streamsOf({ attempts, streamTable }: BlockSummary) {
  const streams = [];
  for (const table = protobuf.Reader.create(streamTable); table.pos < table.len;) {
    const [, , index, map, , intervals] = Array.from({ length: 6 }, () => table.uint32());
    const positions = Array.from({ length: intervals! }, () => ({
      from: table.uint32(),
      to: table.uint32(),
    }));
    streams.push({ attempt: attempts.toString('hex', index! * 16, index! * 16 + 16), map: map!, positions });
  }
  return streams;
}

function* entriesOf(page: Buffer, offset: number) {
  const reader = protobuf.Reader.create(page);
  for (let [partition, position, stream] = [0, 0, 0]; reader.pos < reader.len;) {
    const flags = page[reader.pos++]!;
    if (flags & 4) partition = (partition + reader.sint32()) >>> 0;
    const numbered = flags & 4 ? reader.uint32() : 0;
    if (flags & 8) position += reader.sint32();
    stream += flags >> 4 === 15 ? reader.sint32() : flags >> 4;
    yield {
      form: flags & 3,
      partition,
      numbered,
      position,
      stream,
      from: offset,
      to: (offset += reader.uint32()),
    };
  }
}

/** Finds a partition's batches through the index, and checks each against its entry. */
export function batchesIn({ summary, index, data }: Block, wanted: number): Batch[] {
  const streams = streamsOf(summary);
  const batches = [];
  let end = 0;
  for (const { firstPartition, lastPartition, crc, sizeBytes, dataOffset } of summary.pages) {
    const page = index.subarray(end, (end += sizeBytes));
    if (wanted < firstPartition || wanted > lastPartition) continue;
    deepStrictEqual(crc32(page), crc);
    for (const { form, partition, numbered, position, stream, from, to } of entriesOf(page, dataOffset)) {
      if (partition !== wanted) continue;
      const { attempt, map, positions } = streams[stream]!;
      const [stored, number] = [data.subarray(from, to), numbered >> 1];
      const batch = unpackBatches(
        form === 0 ? stored : wholeOf(stored, form === 2, { attempt, map, partition, number }),
      )[0]!;
      deepStrictEqual(
        [batch.partition, batch.number, batch.attempt, batch.flags !== 0],
        [partition, number, attempt, numbered % 2 === 1],
      );
      ok(positions.some((one) => one.from <= position && position < one.to));
      batches.push(batch);
    }
  }
  return batches;
}
