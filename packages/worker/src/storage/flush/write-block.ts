import { joinNeighbours } from '#common/bytes';
import type { WorkerMetrics } from '../../metrics.ts';
import type { Copies } from '../copies/copy.ts';
import type { BatchList } from '../index/batch-list.ts';
import { encodeBlock, STORE_FORMAT } from '../index/block-format.ts';
import type { Block } from '../index/block-index.ts';
import { PageTable } from '../index/page-table.ts';
import type { Medium } from '../medium/medium.ts';
import type { Run } from '../pool/run.ts';

/** A batch of up to this size is copied, which costs less than a part of its own in the write. */
const COPIED_BYTES = 256;

interface WriteParts {
  readonly shuffle: string;
  readonly copies: Copies;
  readonly medium: Medium;
  readonly metrics: Pick<WorkerMetrics, 'flushes' | 'flushedBytes'>;
}

/** Writes pooled batches to their medium as one block. */
export async function writeBlock(
  { shuffle, copies, medium, metrics }: WriteParts,
  batches: BatchList<Run>,
): Promise<Block> {
  const { head, index, dataBytes, pages, streams } = encodeBlock(shuffle, batches, copies);
  const finish = metrics.flushes();
  const { path, position } = await medium.append(shuffle, [head, index, ...dataOf(batches)]);
  metrics.flushedBytes.inc(dataBytes);
  finish();
  const indexPosition = position + head.length;
  const dataPosition = indexPosition + index.length;
  return {
    format: STORE_FORMAT,
    medium,
    path,
    position,
    indexPosition,
    dataPosition,
    pages: new PageTable(pages),
    streams,
  };
}

function dataOf(batches: BatchList<Run>): Uint8Array[] {
  let copiedBytes = 0;
  for (let row = 0; row < batches.length; row++)
    if (batches.sizeBytes(row) <= COPIED_BYTES) copiedBytes += batches.sizeBytes(row);
  const copied = Buffer.allocUnsafe(copiedBytes);
  const parts: Uint8Array[] = [];
  let [start, end] = [0, 0];
  for (let row = 0; row < batches.length; row++) {
    const sizeBytes = batches.sizeBytes(row);
    if (sizeBytes <= COPIED_BYTES) {
      batches.source(row).copyTo(batches.offset(row), sizeBytes, copied, end);
      end += sizeBytes;
      continue;
    }
    if (end > start) parts.push(copied.subarray(start, (start = end)));
    parts.push(batches.source(row).bytesOf(batches.offset(row)));
  }
  return joinNeighbours([...parts, copied.subarray(start)]);
}
