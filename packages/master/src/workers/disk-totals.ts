import { groupBy, sum } from '#common/collections';
import type { KnownWorker } from './known-worker.ts';

/**
 * Adds up the room of the reachable workers. A worker's directories on one file system each report their share of
 * it, but workers of one host each report all of it.
 */
export function freeBytesOf(workers: readonly KnownWorker[]): number {
  const byFileSystem = new Map<string, number>();
  for (const { id, registration, stores } of workers.filter(({ session }) => session)) {
    const usable = stores.filter(({ health }) => health !== 'failed');
    for (const [device, sharers] of groupBy(usable, (one) => one.device || one.id)) {
      const key = `${device}/${registration.hostId || id}`;
      const freeBytes = sum(sharers, (one) => one.freeBytes);
      byFileSystem.set(key, Math.max(freeBytes, byFileSystem.get(key) ?? 0));
    }
  }
  return sum(byFileSystem.values(), (bytes) => bytes);
}
