import type { AttemptIds } from '#common/protocol/attempt-ids';
import { BundleWriter } from '#common/protocol/bundle';
import { TINY_BYTES, writeWhole } from '#common/protocol/short-batch';
import { type Copy, type Plan, visitStored } from '../storage/index.ts';

/** A chunk is sent as it is stored, with its short batches made whole, or as a bundle. */
export type ChunkForm = 'stored' | 'whole' | 'bundle';

export function formFor(batches: Plan, readerTakesBundles: boolean): ChunkForm {
  const storedBytes = batches.totalBytes();
  if (readerTakesBundles && storedBytes < batches.length * TINY_BYTES) return 'bundle';
  return storedBytes === batches.wholeBytes() ? 'stored' : 'whole';
}

/** `target` must have room for the batches when they are whole. */
export function asWhole({ attempts }: Copy, batches: Plan, stored: Buffer, target: Buffer): Buffer {
  let end = 0;
  visitStored(
    batches,
    attempts,
    (batch) => (end = writeWhole(target, end, stored, batch, attempts.ids.bytes)),
  );
  return target.subarray(0, end);
}

/** The bundle names each attempt by its index in the reader's set. */
export function asBundle(
  { attempts }: Copy,
  batches: Plan,
  stored: Buffer,
  target: Buffer,
  set: AttemptIds,
): Buffer {
  const writer = new BundleWriter(target);
  visitStored(batches, attempts, (batch) => {
    batch.attempt = set.findFrom(attempts.ids, batch.attempt);
    writer.add(stored, batch);
  });
  return writer.finish();
}
