import { MIB } from '#common/protocol/limits';
import type { Settings } from '#common/settings/index';
import { naming, openDirectories } from './storage/directory.ts';
import { recover } from './storage/recovery.ts';
import { Store, type StoreOptions } from './storage/store.ts';

/** For the worker's index pages, and as much again for its manifests. */
const CACHE_BYTES = 16 * MIB;

type StoreParts = Pick<StoreOptions, 'disk' | 'clock' | 'random' | 'live' | 'metrics' | 'healthChanged'>;

/** Locks a worker's directories, gives each its share of the pool and of the threads, and recovers what it holds. */
export async function openStores(settings: Settings, parts: StoreParts): Promise<Store[]> {
  const bases = settings['worker.base.dirs'];
  const share = (total: number): number => Math.max(1, Math.floor(total / bases.length));
  const options: StoreOptions = {
    ...parts,
    buffers: settings['worker.flush.queue.capacity'],
    bufferBytes: settings['worker.flush.buffer.size'],
    cacheBytes: Math.max(share(CACHE_BYTES), CACHE_BYTES / 4),
    maxAgeMs: settings['worker.flush.maxAge'],
    watermarkBytes: () => parts.live.get('disk.space.safe.watermark.size'),
    createTries: settings['create.file.writer.retry.count'],
    io: {
      writes: share(settings['push.io.threads']),
      reads: share(settings['fetch.io.threads']),
      syncs: share(settings['worker.asyncCommitFiles.numThreads']),
      readTimeoutMs: settings['worker.status.check.timeout'],
      slowWriteMs: settings['slow.flush.interval'],
      writeTimeoutMs: settings['flush.timeout'],
    },
  };
  const directories = await openDirectories(parts.disk, bases, settings['cluster.name'], parts.random);
  try {
    return await Promise.all(
      directories.map((directory) =>
        naming(directory.base, async () => {
          const store = new Store(directory, options);
          await recover(parts.disk, store);
          await store.health.check();
          if (store.health.state === 'failed') throw new Error(store.health.problem);
          return store;
        }),
      ),
    );
  } catch (error) {
    await Promise.allSettled(directories.map((directory) => directory.unlock()));
    throw error;
  }
}
