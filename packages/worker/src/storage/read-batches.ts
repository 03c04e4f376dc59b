import { getOrAdd } from '#common/collections';
import { hasCode, ShoalError } from '#common/errors';
import { ATTEMPT_OFFSET, type Batch, MANIFEST_PARTITION, readBatch } from '#common/protocol/batch';
import type { Interval } from '#common/protocol/messages';
import { newStoredBatch, type StoredBatch, writeWhole } from '#common/protocol/short-batch';
import { type Extent, SHORT_READ } from '../disk/disk.ts';
import type { Attempts } from './copies/attempts.ts';
import type { Copy } from './copies/copy.ts';
import type { BatchList } from './index/batch-list.ts';
import { BAD_CHECKSUM, type Block } from './index/block-index.ts';
import type { Damage } from './index/damage.ts';
import { type Medium, readSoonest } from './medium/medium.ts';
import { Run } from './pool/run.ts';

/** A plan lists batches to read, each as an extent of a block or of the pool. A flush does not outdate it. */
export type Plan = BatchList<Block | Run>;

export const MANIFESTS: Interval = { from: MANIFEST_PARTITION, to: MANIFEST_PARTITION + 1 };

/** Gives spans that together hold every batch of a copy. */
export function spansOf({ partitions }: Pick<Copy, 'partitions'>): Interval[] {
  return [partitions ?? { from: 0, to: MANIFEST_PARTITION }, MANIFESTS];
}

/** A piece is bytes that are neighbours both in a segment, from `position` on, and in the target. */
export interface Piece extends Interval {
  readonly block: Block;
  readonly position: number;
}

/** Gives the block that holds a planned batch, unless it is in the pool or gone. */
function blockOf(plan: Plan, row: number): Block | undefined {
  const source = plan.source(row);
  if (!(source instanceof Run)) return source;
  return source.flushed && source.flushed.offsets[plan.offset(row)]! >= 0 ? source.flushed.block : undefined;
}

/** Gives where in its block's data a flushed batch is. */
function offsetOf(plan: Plan, row: number): number {
  const source = plan.source(row);
  return source instanceof Run ? source.flushed!.offsets[plan.offset(row)]! : plan.offset(row);
}

/** Says whether a scrub has found this planned batch damaged. */
export function isKnownDamage(damage: Damage | undefined, plan: Plan, row: number): boolean {
  const block = blockOf(plan, row);
  return block !== undefined && (damage?.hasBatch(block, offsetOf(plan, row)) ?? false);
}

/** Copies the pooled batches to their places in `target`, and gives the pieces that the others make there, in order. */
export function copyPooled(plan: Plan, target: Buffer): Piece[] {
  const pieces: Piece[] = [];
  let last: Piece | undefined;
  for (let row = 0, from = 0; row < plan.length; from += plan.sizeBytes(row++)) {
    const sizeBytes = plan.sizeBytes(row);
    const block = blockOf(plan, row);
    if (!block) {
      if ((plan.source(row) as Run).copyTo(plan.offset(row), sizeBytes, target, from)) continue;
      throw new ShoalError('NOT_FOUND', 'the copy has moved, or was deleted');
    }
    const position = block.dataPosition + offsetOf(plan, row);
    if (last?.block === block && last.to === from && last.position + from - last.from === position)
      last.to += sizeBytes;
    else pieces.push((last = { block, position, from, to: from + sizeBytes }));
  }
  return pieces;
}

/** Fills these pieces of `target`. A scrub must see what is on the medium now, and so takes no short cut. */
export async function readPieces(pieces: readonly Piece[], target: Buffer, forScrub = false): Promise<void> {
  const files = new Map<string, Piece[]>();
  for (const piece of pieces) getOrAdd(files, piece.block.path, () => []).push(piece);
  for (const [path, own] of files) {
    const { medium } = own[0]!.block;
    const extents = extentsOf(own, target);
    await (forScrub ? medium.read(path, extents) : readSoonest(medium, path, extents));
  }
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

/** Visits each batch of a plan, as it lies in the bytes that were read for that. The object is used again for the next. */
export function visitStored(
  plan: Plan,
  attempts: Pick<Attempts, 'mapOf'>,
  visit: (batch: StoredBatch) => void,
): void {
  const batch = newStoredBatch();
  for (let row = 0, start = 0; row < plan.length; start += plan.sizeBytes(row++)) {
    batch.form = plan.form(row);
    batch.start = start;
    batch.end = start + plan.sizeBytes(row);
    batch.attempt = plan.attempt(row);
    batch.map = attempts.mapOf(batch.attempt);
    batch.partition = plan.partition(row);
    batch.number = plan.number(row);
    visit(batch);
  }
}

interface CheckParts {
  readonly medium: Pick<Medium, 'confirmWorking'>;
  readonly attempts: Attempts;
  readonly forScrub?: boolean;
}

/** Reads batches into `stored`, makes each whole, and checks them. One that is damaged or gone gives undefined. */
export async function readChecked(
  parts: CheckParts,
  plan: Plan,
  stored: Buffer = Buffer.allocUnsafe(plan.totalBytes()),
): Promise<(Batch | undefined)[]> {
  const { medium, attempts, forScrub } = parts;
  try {
    await readPieces(copyPooled(plan, stored), stored, forScrub);
  } catch (error) {
    await confirmDamage(medium, error);
    const rows = plan.rows();
    const isOneFile = new Set(Array.from(rows, (row) => blockOf(plan, row)?.path)).size === 1;
    if (rows.length === 1 || (hasCode(error, 'ENOENT') && isOneFile))
      return Array.from(rows, () => undefined);
    const first = plan.select(rows.subarray(0, rows.length >> 1));
    const second = plan.select(rows.subarray(first.length));
    const firstHalf = await readChecked(parts, first, stored.subarray(0, first.totalBytes()));
    return firstHalf.concat(await readChecked(parts, second, stored.subarray(first.totalBytes())));
  }
  const wholeBytes = plan.wholeBytes();
  const whole = wholeBytes === stored.length ? stored : Buffer.allocUnsafe(wholeBytes);
  const batches: (Batch | undefined)[] = [];
  let end = 0;
  visitStored(plan, attempts, (one) => {
    const start = end;
    end = whole === stored ? one.end : writeWhole(whole, start, stored, one, attempts.ids.bytes);
    const batch = readBatch(whole, start);
    const isInPlace =
      batch?.bytes.length === end - start &&
      batch.partition === one.partition &&
      batch.number === one.number &&
      attempts.ids.isAt(one.attempt, batch.bytes, ATTEMPT_OFFSET);
    batches.push(isInPlace ? batch : undefined);
  });
  return batches;
}

/** Throws unless the data itself is at fault. */
export async function confirmDamage(medium: Pick<Medium, 'confirmWorking'>, error: unknown): Promise<void> {
  if (!hasCode(error, 'ENOENT', 'EIO', SHORT_READ, BAD_CHECKSUM)) throw error;
  await medium.confirmWorking();
}
