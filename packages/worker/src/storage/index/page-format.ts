// A page of a block's index has an entry for each of up to 256 batches: a byte of flags, and the varints that those
// call for. Differences are from the entry before, and at the start of a page from 0.
//
//   bits 0-1   the batch's form
//   bit 2      two varints follow: the partition's difference, and twice the number plus 1 for a fragment
//   bit 3      the position's difference follows
//   bits 4-7   how far the stream is above the one before, or 15 if a difference follows
//
// The varints come in that order, and the last is always the size of the batch.
import { Form } from '#common/protocol/short-batch';
import { VarintReader, type VarintWriter } from '#common/protocol/varints';
import { type BatchList, newRow } from './batch-list.ts';
import type { FewAttempts } from './selection.ts';

export const PAGE_ENTRIES = 256;
/** In format 1 an entry is six u32: partition, stream, number, position, offset, and size plus 2^31 for a fragment. */
export const FORMAT_1_ENTRY_BYTES = 24;

const EXTRAS = 4;
const POSITIONED = 8;
const FAR = 15;

/** A block numbers its streams, and these columns give each one's copy and attempt. */
export interface BlockStreams {
  readonly copies: Uint16Array | Uint32Array;
  readonly attempts: Uint32Array;
}

/** Writes the entries of some rows. `streams` has the stream of each row. */
export function encodePage(
  out: VarintWriter,
  batches: BatchList,
  from: number,
  to: number,
  streams: Uint32Array,
): void {
  let [partition, position, stream] = [0, 0, 0];
  for (let row = from; row < to; row++) {
    const numbered = batches.number(row) * 2 + Number(batches.isFragment(row));
    const hasExtras = numbered > 0 || batches.partition(row) !== partition;
    const hasPosition = batches.position(row) !== position;
    const step = Math.min((streams[row]! - stream) >>> 0, FAR);
    out.byte(batches.form(row) | (hasExtras ? EXTRAS : 0) | (hasPosition ? POSITIONED : 0) | (step << 4));
    if (hasExtras) {
      out.change(partition, (partition = batches.partition(row)));
      out.number(numbered);
    }
    if (hasPosition) out.change(position, (position = batches.position(row)));
    if (step === FAR) out.change(stream, streams[row]!);
    stream = streams[row]!;
    out.number(batches.sizeBytes(row));
  }
}

/** Adds a page's batches to a list. The first of them lies at `dataOffset`. With `few`, other attempts may be left out. */
export function decodePage<Block extends { readonly format: number; readonly streams: BlockStreams }>(
  block: Block,
  page: Buffer,
  dataOffset: number,
  into: BatchList<Block>,
  few?: FewAttempts,
): void {
  if (block.format === 1) return decodeFormat1(block, page, into);
  const input = new VarintReader(page);
  const row = newRow();
  row.offset = dataOffset;
  for (let stream = 0; !input.done; row.offset += row.sizeBytes) {
    const flags = input.byte();
    let numbered = 0;
    if (flags & EXTRAS) {
      row.partition = input.changed(row.partition);
      numbered = input.number();
    }
    if (flags & POSITIONED) row.position = input.changed(row.position);
    stream = flags >> 4 === FAR ? input.changed(stream) : stream + (flags >> 4);
    row.sizeBytes = input.number();
    row.attempt = block.streams.attempts[stream]!;
    if (few && !few.hasAttemptWithin(row.attempt, row.attempt)) continue;
    row.copy = block.streams.copies[stream]!;
    row.number = Math.floor(numbered / 2);
    row.fragment = numbered % 2 === 1;
    row.form = flags & 3;
    into.add(block, row);
  }
}

function decodeFormat1<Block extends { readonly streams: BlockStreams }>(
  block: Block,
  page: Buffer,
  into: BatchList<Block>,
): void {
  for (let at = 0; at < page.length; at += FORMAT_1_ENTRY_BYTES) {
    const stream = page.readUInt32LE(at + 4);
    const length = page.readUInt32LE(at + 20);
    into.add(block, {
      copy: block.streams.copies[stream]!,
      attempt: block.streams.attempts[stream]!,
      partition: page.readUInt32LE(at),
      number: page.readUInt32LE(at + 8),
      position: page.readUInt32LE(at + 12),
      offset: page.readUInt32LE(at + 16),
      sizeBytes: length % 2 ** 31,
      form: Form.whole,
      fragment: length >= 2 ** 31,
    });
  }
}
