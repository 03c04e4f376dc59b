import { ProcessCluster } from './process-cluster.ts';

/**
 * Starts a master and workers (two by default) as child processes, on free loopback ports and in a
 * temporary folder. They take their settings from `config` alone, not from files or `RSS_*` variables.
 * The processes and the folder go with `stop()`, or with this process however it ends.
 */
export async function startLocalCluster(options?: {
  workers?: number;
  config?: Record<string, string | number | boolean>;
}): Promise<{ readonly address: string; stop(): Promise<void> } & AsyncDisposable> {
  const cluster = await ProcessCluster.start(options);
  const stop = (): Promise<void> => cluster.stop();
  return { address: cluster.address, stop, [Symbol.asyncDispose]: stop };
}
