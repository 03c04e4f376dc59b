import { type Application, connect, type Shuffle } from 'shoal';
import { afterAll, beforeAll, beforeEach, onTestFinished } from 'vitest';
import { type Location, required } from '#common/protocol/messages';
import type { Config } from '#daemon/local/daemon-process';
import { type ClusterOptions, ProcessCluster } from '#daemon/local/process-cluster';
import { healed } from '../support/cluster-state.ts';
import type { Dataset } from '../support/dataset.ts';
import { askMaster } from '../support/master-client.ts';
import { segmentsIn } from '../support/store-files.ts';

/** Small data then stays in memory until a test syncs it, however slow the machine is. */
export const NO_FLUSH_BY_AGE = { 'rss.worker.flush.maxAge': '1h' };

/** One cluster for a file's tests. Each finds it healed, and with every daemon running. */
export function reusedCluster({ workers, config }: ClusterOptions): () => ProcessCluster {
  let cluster: ProcessCluster;
  beforeAll(async () => {
    cluster = await ProcessCluster.start({
      workers,
      config: { 'rss.worker.flush.queue.capacity': 32, ...config },
    });
  });
  beforeEach(async ({ onTestFailed }) => {
    onTestFailed(() => {
      for (const daemon of [cluster.master, ...cluster.workers]) console.error(daemon.log.slice(-4000));
    });
    if (!cluster.master.running) await cluster.startMaster();
    await startStoppedWorkers(cluster);
    await healed(cluster);
  });
  afterAll(() => cluster.stop());
  return () => cluster;
}

export async function startStoppedWorkers(cluster: ProcessCluster): Promise<void> {
  await Promise.all(
    cluster.workers.flatMap(({ running }, index) => (running ? [] : cluster.startWorker(index))),
  );
}

export async function stopWorkers(cluster: ProcessCluster, signal: NodeJS.Signals): Promise<unknown[]> {
  return Promise.all(cluster.workers.map((worker) => worker.kill(signal)));
}

/** An application that ends with the test, so that what one test destroys does not keep the next from healing. */
export async function testApplication(cluster: ProcessCluster, config?: Config): Promise<Application> {
  const application = await connect({ master: cluster.address, name: 'faults', config });
  onTestFinished(() => (cluster.master.running ? application.delete() : application.close()));
  return application;
}

export async function emptyShuffle(
  cluster: ProcessCluster,
  data: Dataset,
  config?: Config,
): Promise<Shuffle> {
  const { maps, partitions } = data.shape;
  return (await testApplication(cluster, config)).createShuffle({ maps, partitions });
}

export async function writtenShuffle(
  cluster: ProcessCluster,
  data: Dataset,
  config?: Config,
): Promise<Shuffle> {
  const shuffle = await emptyShuffle(cluster, data, config);
  await data.commit(shuffle);
  return shuffle;
}

export async function locationsOf(cluster: ProcessCluster, { handle }: Shuffle): Promise<Location[]> {
  const { layout } = await askMaster(cluster, (master) => master.call('OpenShuffle', { shuffle: handle.id }));
  return required(layout, 'layout').locations;
}

/** The indexes of the workers with the first and the second copy of a shuffle's first location. */
export async function holdersOf(cluster: ProcessCluster, shuffle: Shuffle): Promise<number[]> {
  const [location] = await locationsOf(cluster, shuffle);
  return location!.copies.map(({ pushPort }) =>
    cluster.workers.findIndex(({ address }) => address.endsWith(`:${pushPort}`)),
  );
}

export function segmentsOf(cluster: ProcessCluster, worker: number, shuffle: Shuffle): string[] {
  return segmentsIn(cluster.workerDirectories(worker)[0]!, shuffle.handle.id);
}
