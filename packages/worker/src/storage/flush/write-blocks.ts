import { joinNeighbours } from '#common/bytes';
import { MIB } from '#common/protocol/limits';
import type { WorkerMetrics } from '../../metrics.ts';
import { encodeBlock } from '../index/block-format.ts';
import type { BlockIndex } from '../index/block-index.ts';
import type { Medium } from '../medium/medium.ts';
import type { PooledBatches, Section } from '../pool/pooled-batches.ts';

/** Offsets within a block have 32 bits. */
const MAX_BLOCK_BYTES = 512 * MIB;

interface WriteParts {
  readonly shuffle: string;
  readonly pool: PooledBatches;
  readonly index: BlockIndex;
  readonly medium: Medium;
  readonly metrics: Pick<WorkerMetrics, 'flushes' | 'flushedBytes'>;
}

/** Moves all that is in a shuffle's pool now to its medium. After a failure the rest stays in the pool. */
export async function writeBlocks(parts: WriteParts): Promise<void> {
  let group = new Set<Section>();
  let groupBytes = 0;
  for (const section of [...parts.pool.sections]) {
    if ((groupBytes += section.sizeBytes) > MAX_BLOCK_BYTES) {
      await writeBlock(parts, group);
      [group, groupBytes] = [new Set(), section.sizeBytes];
    }
    group.add(section);
  }
  await writeBlock(parts, group);
}

async function writeBlock(
  { shuffle, pool, index, medium, metrics }: WriteParts,
  sections: Set<Section>,
): Promise<void> {
  const rows = pool.rowsOf(sections);
  if (rows.length === 0) return;
  const batches = rows.select(
    rows
      .rows()
      .sort((a, b) => rows.partition(a) - rows.partition(b) || rows.stream(a).map - rows.stream(b).map),
  );
  const { head, index: entries, dataBytes, pages, streams } = encodeBlock(shuffle, batches);
  const data = batches.rows().map((row) => {
    const offset = batches.offset(row);
    return batches.source(row).reservation!.bytes.subarray(offset, offset + batches.sizeBytes(row));
  });
  // The sections may be dropped during the write, and their bytes must outlast it.
  const reservations = [...sections].flatMap(({ reservation }) => reservation?.retain() ?? []);
  const finish = metrics.flushes();
  try {
    const { path, position } = await medium.append(shuffle, [head, entries, ...joinNeighbours(data)]);
    const indexPosition = position + head.length;
    const dataPosition = indexPosition + entries.length;
    const block = { medium, path, position, indexPosition, dataPosition, pages, streams };
    index.add(block, { index: entries });
    pool.moveTo(block, batches);
    metrics.flushedBytes.inc(dataBytes);
    finish();
  } finally {
    for (const reservation of reservations) reservation.release();
  }
}
