import { type Batch, MANIFEST_PARTITION } from '#common/protocol/batch';
import { describeBytes, quotaExceeded } from '#common/quota';
import { ignore } from '#common/runtime/waiting';
import { UNLIMITED } from '#common/settings/security-keys';
import type { Copy } from '../storage/copy.ts';
import { isBeingRecounted, recount } from '../storage/partition-sizes.ts';

/**
 * Counts new batches toward their partitions, or throws and counts none. It gives false, and counts none, while the
 * sums are made again without attempts that no longer count. A second copy only counts.
 */
export function countPartitions(copy: Copy, batches: readonly Batch[], cap = UNLIMITED): boolean {
  if (cap !== UNLIMITED && isBeingRecounted(copy)) return false;
  const { from, to } = copy.partitions!;
  const sizes = (copy.partitionBytes ??= new Float64Array(to - from));
  const count = (sign: number): void => {
    for (const { partition, bytes } of batches)
      if (partition !== MANIFEST_PARTITION) sizes[partition - from]! += sign * bytes.length;
  };
  const total = ({ partition }: Batch): number =>
    partition === MANIFEST_PARTITION
      ? 0
      : sizes[partition - from]! + (copy.carriedBytes[partition - from] ?? 0);
  count(1);
  const over = cap === UNLIMITED ? undefined : batches.find((batch) => total(batch) > cap);
  if (!over) return true;
  const wouldBe = total(over);
  count(-1);
  if (copy.counted.changed) {
    recount(copy).catch(ignore);
    return false;
  }
  const [limit, used, wanted] = [cap, total(over), wouldBe - total(over)].map(describeBytes);
  throw quotaExceeded(
    `partition ${over.partition} of shuffle ${copy.key.shuffle}`,
    'partition bytes',
    limit!,
    used!,
    wanted,
  );
}
