import { hasCode, messageOf, ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import type { Clock } from '#common/runtime/clock';
import { within } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/index';
import type { Directory } from './storage/directory.ts';
import { cannotUse } from './storage/lock-directories.ts';
import { Store, type StoreOptions } from './storage/store.ts';

/** For the worker's index pages, and as much again for its manifests. */
const CACHE_BYTES = 16 * MIB;

type StoreParts = Pick<StoreOptions, 'disk' | 'clock' | 'random' | 'live' | 'metrics' | 'healthChanged'>;

/**
 * Gives each directory its share of the worker's pool and of its disk threads, and recovers what it holds. One whose
 * disk is at fault starts out of service.
 */
export async function openStores(
  directories: readonly Directory[],
  settings: Settings,
  parts: StoreParts,
): Promise<Store[]> {
  const share = (total: number): number =>
    Math.max(1, Math.floor(total / settings['worker.base.dirs'].length));
  let opened = false;
  const options: StoreOptions = {
    ...parts,
    healthChanged: (store) => opened && parts.healthChanged(store),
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
  const stores = directories.map((directory) => new Store(directory, options));
  const open = async ({ health, directory }: Store): Promise<void> => {
    const obstacle = await health.check();
    if (hasCode(obstacle, 'UNSUPPORTED')) throw obstacle!;
    if (obstacle || (health.state === 'failed' && !settings['worker.unavailable.dirs.remove']))
      throw cannotUse(directory.base, obstacle?.message ?? health.problem);
  };
  try {
    await Promise.all(stores.map(open));
  } catch (error) {
    await Promise.allSettled(directories.map((directory) => directory.unlock()));
    throw error;
  }
  opened = true;
  for (const store of stores) if (store.health.state !== 'healthy') parts.healthChanged(store);
  return stores;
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
