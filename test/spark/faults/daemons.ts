// What the fault tests ask of Shoal's daemons, behind Spark's back.
import type { DaemonProcess } from '#daemon/local/daemon-process';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { readMetric } from '#bench/rig/read-metric';
import { masterStatus, waitFor, workerStatus } from '../../support/cluster-state.ts';
import { askMaster } from '../../support/master-client.ts';

export const PUSHED = 'shoal_worker_pushed_bytes_total';
export const FETCHED = 'shoal_worker_fetched_bytes_total';

/** The ids of the live shuffles, oldest first. Listing them renews their application's lease. */
export async function liveShuffles(cluster: ProcessCluster): Promise<string[]> {
  const { applications } = await masterStatus(cluster);
  if (applications.length !== 1) throw new Error(`the master has ${applications.length} applications`);
  return askMaster(cluster, async (master) => {
    const { application } = await master.call('JoinApplication', applications[0]!);
    return (await master.call('ListShuffles', { application })).shuffles.map(({ id }) => id);
  });
}

/** Sends all later pushes of a shuffle away from some workers, once it exists. Shuffles count from 0. */
export async function steerAway(
  cluster: ProcessCluster,
  index: number,
  workers: readonly DaemonProcess[],
): Promise<void> {
  await waitFor(
    `shuffle ${index}`,
    async () => !(await liveShuffles(cluster))[index] && 'it was not created',
  );
  const shuffle = (await liveShuffles(cluster))[index]!;
  const avoid = (await Promise.all(workers.map(workerStatus))).map(({ worker }) => worker);
  await askMaster(cluster, async (master) => {
    const { layout } = await master.call('OpenShuffle', { shuffle });
    const newest = new Map(layout!.locations.map((location) => [location.range, location]));
    await master.call('Revive', { shuffle, failed: [...newest.values()], avoid });
  });
}

/** Notes a counter on every running worker. The result waits for it to rise, and names where it rose most. */
export async function watchTraffic(
  cluster: ProcessCluster,
  counter: string,
): Promise<() => Promise<DaemonProcess>> {
  const workers = cluster.workers.filter(({ running }) => running);
  const read = (): Promise<number[]> => Promise.all(workers.map((worker) => readMetric(worker, counter)));
  const before = await read();
  const rises = async (): Promise<number[]> => (await read()).map((value, index) => value - before[index]!);
  return async () => {
    await waitFor(`${counter} to rise`, async () => Math.max(...(await rises())) === 0 && 'it did not');
    const latest = await rises();
    return workers[latest.indexOf(Math.max(...latest))]!;
  };
}
