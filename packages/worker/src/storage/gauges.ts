import type { Meter } from '#common/metrics';
import type { IndexMemory } from './index/index-memory.ts';
import { HEALTH_STATES } from './medium/directory-health.ts';
import type { Store } from './store.ts';

export function gaugeStores(meter: Meter, stores: readonly Store[], indexMemory: IndexMemory): void {
  meter.gauge(
    'index_bytes',
    'Memory that counts against rss.worker.index.memory.',
    () => indexMemory.usedBytes,
  );
  const perStore = (name: string, help: string, read: (store: Store) => number): void => {
    meter.gauge(name, help, () => stores.map((store) => [{ dir: store.directory.base }, read(store)]), [
      'dir',
    ]);
  };
  perStore('pool_bytes', "The directory's share of the pool.", ({ arena }) => arena.capacityBytes);
  perStore('pool_used_bytes', 'Bytes of the pool in use.', ({ arena }) => arena.usedBytes);
  perStore('flush_queue_length', 'Flushes under way or due.', ({ flushQueue }) => flushQueue.length);
  perStore(
    'flush_queue_bytes',
    'Bytes of batches not yet flushed.',
    ({ flushQueue }) => flushQueue.backlog.bytes,
  );
  perStore('stored_bytes', 'Bytes in segments.', (store) => store.report().storedBytes);
  perStore(
    'free_bytes',
    "The directory's share of its file system's free space, or what is left of its capacity, at the last check or flush.",
    ({ space }) => space.freeBytes,
  );
  perStore('copies', 'Copies held.', (store) => store.copies().length);
  meter.gauge(
    'directory_health',
    "1 for the directory's state, and 0 for the others.",
    () =>
      stores.flatMap(({ directory, health }) =>
        HEALTH_STATES.map((state): [Record<'dir' | 'state', string>, number] => [
          { dir: directory.base, state },
          Number(health.state === state),
        ]),
      ),
    ['dir', 'state'],
  );
}
