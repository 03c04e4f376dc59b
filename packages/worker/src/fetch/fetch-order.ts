import { groupBy } from '#common/collections';
import type { Plan } from '../storage/index.ts';

/**
 * Orders batches for a reader: by partition, and each attempt's by number. Within a partition the order of storage
 * is kept where it can be, since that reads the disk in long runs.
 */
export function inFetchOrder(plan: Plan): Plan {
  const partitions = [...groupBy(plan.rows(), (row) => plan.partition(row))].sort(([a], [b]) => a - b);
  return plan.select(
    partitions.flatMap(([, rows]) => (isInOrder(plan, rows) ? rows : byAttempt(plan, rows))),
  );
}

/** A top-up stores batches out of turn. Records that span batches must be sent whole, one at a time. */
function isInOrder(plan: Plan, rows: readonly number[]): boolean {
  const last = new Map<object, number>();
  for (const row of rows) {
    if (plan.isFragment(row) || plan.number(row) < (last.get(plan.stream(row)) ?? 0)) return false;
    last.set(plan.stream(row), plan.number(row));
  }
  return true;
}

function byAttempt(plan: Plan, rows: number[]): number[] {
  return rows.sort((a, b) => {
    const [one, other] = [plan.stream(a), plan.stream(b)];
    if (one === other) return plan.number(a) - plan.number(b);
    return one.map - other.map || (one.attempt < other.attempt ? -1 : 1);
  });
}
