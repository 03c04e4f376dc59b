import { messageOf, ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import { within } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/index';
import { type Directory, naming } from './storage/directory.ts';
import { recover } from './storage/recovery.ts';
import { Store, type StoreOptions } from './storage/store.ts';

/** For the worker's index pages, and as much again for its manifests. */
const CACHE_BYTES = 16 * MIB;

type StoreParts = Pick<StoreOptions, 'disk' | 'clock' | 'random' | 'live' | 'metrics' | 'healthChanged'>;

/** Gives each locked directory its share of the worker's pool and of its disk threads, and recovers what it holds. */
export async function openStores(
  directories: readonly Directory[],
  settings: Settings,
  parts: StoreParts,
): Promise<Store[]> {
  const share = (total: number): number =>
    Math.max(1, Math.floor(total / settings['worker.base.dirs'].length));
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
  try {
    for (const directory of directories) await naming(directory.base, () => directory.prepare());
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

/** Closes every store that can be closed, and then reports those that could not. */
export async function closeStores(stores: readonly Store[], clock: Clock, timeoutMs: number): Promise<void> {
  const problems: string[] = [];
  const close = async (store: Store): Promise<void> => {
    await within(clock, timeoutMs, 'the last flush', store.close()).catch((error: unknown) => {
      problems.push(`${store.directory.base}: ${messageOf(error)}`);
    });
    await store.directory.unlock();
  };
  await Promise.all(stores.map(close));
  if (problems.length > 0)
    throw new ShoalError('UNAVAILABLE', `not everything was saved in ${problems.join('; ')}`);
}
