import { MANIFEST_PARTITION } from '#common/protocol/batch';
import { describeBytes, quotaExceeded } from '#common/quota';
import { ignore } from '#common/runtime/waiting';
import type { BatchList, Copy, Storage } from '../storage/index.ts';

/**
 * Throws if new batches would take a partition past the cap, with what it has `carried` from earlier epochs. It gives
 * false while the sums are made again without attempts that no longer count.
 */
export function fitsCap(
  storage: Storage,
  copy: Copy,
  batches: BatchList,
  cap: number,
  carried: readonly number[] = [],
): boolean {
  const sums = storage.runningSums(copy);
  if (sums?.counting) return false;
  const added = new Map<number, number>();
  for (let row = 0; row < batches.length; row++) {
    const partition = batches.partition(row);
    if (partition !== MANIFEST_PARTITION)
      added.set(partition, (added.get(partition) ?? 0) + batches.sizeBytes(row));
  }
  for (const [partition, wanted] of added) {
    const at = partition - copy.partitions!.from;
    const used = (sums?.bytes[at] ?? Infinity) + (carried[at] ?? 0);
    if (used + wanted <= cap) continue;
    if (sums?.version !== copy.counted.version) {
      storage.measure(copy).catch(ignore);
      return false;
    }
    const holder = `partition ${partition} of shuffle ${copy.key.shuffle}`;
    throw quotaExceeded(
      holder,
      'partition bytes',
      describeBytes(cap),
      describeBytes(used),
      describeBytes(wanted),
    );
  }
  return true;
}
