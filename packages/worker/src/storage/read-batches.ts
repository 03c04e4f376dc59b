import { getOrAdd } from '#common/collections';
import { hasCode, ShoalError } from '#common/errors';
import { type Batch, MANIFEST_PARTITION, readBatch } from '#common/protocol/batch';
import type { Interval } from '#common/protocol/messages';
import { type Extent, SHORT_READ } from '../disk/disk.ts';
import type { Copy } from './copies/copy.ts';
import type { BatchList } from './index/batch-list.ts';
import { BAD_CHECKSUM, type Block } from './index/block-index.ts';
import type { Medium } from './medium/medium.ts';
import type { Section } from './pool/pooled-batches.ts';

/** A plan lists batches to read, each as an extent of a block or of the pool. A flush does not outdate it. */
export type Plan = BatchList<Block | Section>;

export const MANIFESTS: Interval = { from: MANIFEST_PARTITION, to: MANIFEST_PARTITION + 1 };

/** Gives spans that together hold every batch of a copy. */
export function spansOf({ partitions }: Pick<Copy, 'partitions'>): Interval[] {
  return [partitions ?? { from: 0, to: MANIFEST_PARTITION }, MANIFESTS];
}

/** A piece is bytes that are neighbours both in a file and in the target. */
interface Piece extends Interval {
  readonly position: number;
}

/** Gives the block that holds a planned batch, and the batch's offset there, unless it is in the pool or gone. */
export function flushedAt(plan: Plan, row: number): [Block, number] | undefined {
  const source = plan.source(row);
  if ('path' in source) return [source, plan.offset(row)];
  return (
    source.flushed && [source.flushed.block, source.flushed.offsets[plan.position(row) - source.position]!]
  );
}

/** Puts the batches into `target`, one after another. */
export async function readBatches(plan: Plan, target: Buffer): Promise<void> {
  const files = new Map<string, { readonly block: Block; readonly pieces: Piece[] }>();
  for (let row = 0, from = 0; row < plan.length; from += plan.sizeBytes(row++)) {
    const to = from + plan.sizeBytes(row);
    const flushed = flushedAt(plan, row);
    if (!flushed) {
      const { reservation } = plan.source(row) as Section;
      if (!reservation) throw new ShoalError('NOT_FOUND', 'the copy has moved, or was deleted');
      reservation.bytes.copy(target, from, plan.offset(row), plan.offset(row) + to - from);
      continue;
    }
    const [block, offset] = flushed;
    const position = block.dataPosition + offset;
    const { pieces } = getOrAdd(files, block.path, () => ({ block, pieces: [] }));
    const last = pieces.at(-1);
    if (last?.to === from && last.position + from - last.from === position) last.to = to;
    else pieces.push({ position, from, to });
  }
  for (const [path, { block, pieces }] of files) await block.medium.read(path, extentsOf(pieces, target));
}

/** Neighbours in the file become one read, even where they are not neighbours in the target. */
function extentsOf(pieces: Piece[], { buffer, byteOffset }: Buffer): Extent[] {
  const extents: { position: number; targets: Uint8Array[] }[] = [];
  let end = -1;
  for (const { position, from, to } of pieces.sort((a, b) => a.position - b.position)) {
    if (position !== end) extents.push({ position, targets: [] });
    extents.at(-1)!.targets.push(new Uint8Array(buffer, byteOffset + from, to - from));
    end = position + to - from;
  }
  return extents;
}

/** Reads batches into `target` and checks them. One that is damaged or gone gives undefined. */
export async function readChecked(
  medium: Pick<Medium, 'confirmWorking'>,
  plan: Plan,
  target: Buffer = Buffer.allocUnsafe(plan.totalBytes()),
): Promise<(Batch | undefined)[]> {
  const rows = plan.rows();
  try {
    await readBatches(plan, target);
  } catch (error) {
    await confirmDamage(medium, error);
    const isOneFile = new Set(rows.map((row) => flushedAt(plan, row)?.[0].path)).size === 1;
    if (rows.length === 1 || (hasCode(error, 'ENOENT') && isOneFile)) return rows.map(() => undefined);
    const firstHalf = await readChecked(medium, plan.select(rows.splice(0, rows.length >> 1)));
    return firstHalf.concat(await readChecked(medium, plan.select(rows)));
  }
  let end = 0;
  return rows.map((row) => {
    const batch = readBatch(target.subarray(end, (end += plan.sizeBytes(row))));
    const isInPlace = batch?.partition === plan.partition(row) && batch.number === plan.number(row);
    return isInPlace && batch.attempt === plan.stream(row).attempt ? batch : undefined;
  });
}

/** Throws unless the data itself is at fault. */
export async function confirmDamage(medium: Pick<Medium, 'confirmWorking'>, error: unknown): Promise<void> {
  if (!hasCode(error, 'ENOENT', 'EIO', SHORT_READ, BAD_CHECKSUM)) throw error;
  await medium.confirmWorking();
}
