import { orderBy } from '#common/collections';
import type { Copy, Plan } from '../storage/index.ts';

/**
 * Orders batches for a reader: by partition, and each attempt's by number. Within a partition the order of storage
 * is kept where it can be, since that reads the disk in long runs.
 */
export function inFetchOrder(plan: Plan, attempts: Pick<Copy['attempts'], 'mapOf'>): Plan {
  const order = orderBy(plan.length, (row) => plan.partition(row));
  const byAttempt = (a: number, b: number): number =>
    attempts.mapOf(plan.attempt(a)) - attempts.mapOf(plan.attempt(b)) ||
    plan.attempt(a) - plan.attempt(b) ||
    plan.number(a) - plan.number(b);
  for (let from = 0, to = 0; from < order.length; from = to) {
    while (to < order.length && plan.partition(order[to]!) === plan.partition(order[from]!)) to++;
    if (!isInOrder(plan, order, from, to)) order.subarray(from, to).sort(byAttempt);
  }
  return plan.select(order);
}

/** A top-up stores batches out of turn. Records that span batches must be sent whole, one at a time. */
function isInOrder(plan: Plan, order: Uint32Array, from: number, to: number): boolean {
  let last: Map<number, number> | undefined;
  for (let at = from; at < to; at++) {
    const row = order[at]!;
    if (plan.isFragment(row) || plan.number(row) < (last?.get(plan.attempt(row)) ?? 0)) return false;
    if (plan.number(row) > 0) (last ??= new Map()).set(plan.attempt(row), plan.number(row));
  }
  return true;
}
