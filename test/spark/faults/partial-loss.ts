import type { DaemonProcess } from '#daemon/local/daemon-process';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { steerAway } from './daemons.ts';

/** Starts two workers, which get both copies of all that the first shuffle's maps push from now on. */
export async function divertToNewWorkers(cluster: ProcessCluster): Promise<DaemonProcess[]> {
  const others = cluster.workers.filter(({ running }) => running);
  const added = await Promise.all([cluster.startWorker(), cluster.startWorker()]);
  await steerAway(cluster, 0, others);
  return added;
}

export async function killAll(workers: readonly DaemonProcess[]): Promise<void> {
  await Promise.all(workers.map((worker) => worker.kill()));
}
