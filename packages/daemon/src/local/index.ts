import { checkConfig, checkOptions } from '#common/arguments';
import { ShoalError } from '#common/errors';
import type { Config } from './daemon-process.ts';
import type { LocalCluster } from './options.ts';
import { ProcessCluster } from './process-cluster.ts';

/** Each mode is loaded on demand, so that a job with child processes carries no daemon's code. */
const MODES = new Map<string, (workers: number, config: Config) => Promise<LocalCluster>>([
  ['processes', (workers, config) => ProcessCluster.start({ workers, config })],
  ['threads', async (...options) => (await import('./thread-cluster.ts')).startThreadCluster(...options)],
  ['inline', async (...options) => (await import('./inline-cluster.ts')).startInlineCluster(...options)],
]);

/**
 * Starts a master and workers (two by default), in a temporary folder that goes with `stop()` or with this process.
 * They take their settings from `config` alone, not from files or `RSS_*` variables.
 */
export async function startLocalCluster(
  options: {
    /**
     * Child `processes`, the default, and `threads` of this process listen on free loopback ports. An `inline` cluster
     * runs in this thread with no sockets, and no other thread can use it.
     */
    mode?: 'processes' | 'threads' | 'inline';
    workers?: number;
    config?: Record<string, string | number | boolean>;
  } = {},
): Promise<{ readonly address: string; stop(): Promise<void> } & AsyncDisposable> {
  checkOptions('startLocalCluster', options, ['mode', 'workers', 'config']);
  const { mode = 'processes', workers = 2, config = {} } = options;
  checkConfig(config);
  const start = MODES.get(mode);
  if (!start) throw new ShoalError('INVALID_ARGUMENT', `mode must be one of ${[...MODES.keys()].join(', ')}`);
  const cluster = await start(workers, config);
  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> => (stopped ??= cluster.stop());
  return { address: cluster.address, stop, [Symbol.asyncDispose]: stop };
}
