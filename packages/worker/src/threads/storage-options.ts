import { MIB } from '#common/protocol/limits';
import type { Settings } from '#common/settings/keys';
import type { LiveSettings } from '#common/settings/live';
import type { StorageOptions } from '../storage/index.ts';

/** A worker caches this much of its index pages. */
const CACHE_BYTES = 16 * MIB;

type Configured = Omit<StorageOptions, 'disk' | 'clock' | 'random' | 'metrics' | 'meter'>;

/** Gives each directory its share of the worker's pool, caches and disk threads. */
export function storageOptions(settings: Settings, live: LiveSettings): Configured {
  const share = (total: number): number =>
    Math.max(1, Math.floor(total / settings['worker.base.dirs'].length));
  return {
    logs: {
      files: live.log('worker.storage.files'),
      health: live.log('worker.storage.health'),
      flush: live.log('worker.storage.flush'),
    },
    buffers: settings['worker.flush.queue.capacity'],
    bufferBytes: settings['worker.flush.buffer.size'],
    pageCacheBytes: Math.max(share(CACHE_BYTES), CACHE_BYTES / 4),
    indexBytes: settings['worker.index.memory'] / settings['worker.threads'],
    remoteCacheBytes: settings['storage.remote.cache'] / settings['worker.threads'],
    maxAgeMs: settings['worker.flush.maxAge'],
    watermarkBytes: () => live.get('disk.space.safe.watermark.size'),
    createTries: settings['create.file.writer.retry.count'],
    syncTimeoutMs: settings['flush.timeout'],
    toleratesFailed: settings['worker.unavailable.dirs.remove'],
    io: {
      writes: share(settings['push.io.threads']),
      reads: share(settings['fetch.io.threads']),
      syncs: share(settings['worker.asyncCommitFiles.numThreads']),
      readTimeoutMs: settings['worker.status.check.timeout'],
      slowWriteMs: settings['slow.flush.interval'],
      writeTimeoutMs: settings['flush.timeout'],
    },
    checkEveryMs: settings['disk.check.interval'],
    monitor: settings['device.monitor.enabled'],
    leftoverAgeMs: settings['expire.nonEmptyDir.duration'],
    emptyLeftoverAgeMs: settings['expire.emptyDir.duration'],
    leftoversPerSweep: settings['expire.nonEmptyDir.cleanUp.threshold'],
    scrubEveryMs: settings['worker.scrub.interval'],
    scrubBytesPerSecond: () => live.get('worker.scrub.rate'),
  };
}
