// Nothing here needs vitest, so the benchmark uses it too.
import type { ProcessCluster } from '#daemon/local/process-cluster';

/** Stops every worker, and starts so many empty ones. With the tier on, all data is then in the store alone. */
export async function replaceWorkers(
  cluster: ProcessCluster,
  count = 1,
  signal: NodeJS.Signals = 'SIGTERM',
): Promise<void> {
  const running = cluster.workers.filter((worker) => worker.running);
  for (const { code } of await Promise.all(running.map((worker) => worker.kill(signal))))
    if (code !== 0) throw new Error(`a worker exited with ${code}`);
  await Promise.all(Array.from({ length: count }, () => cluster.startWorker()));
}
