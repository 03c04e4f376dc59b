import { afterEach } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import { emptied, healed, waitFor } from '../../support/cluster-state.ts';
import type { Rig } from '../support/fixture.ts';
import { onShoal, type SparkDriver } from '../support/spark-driver.ts';
import { PATIENCE_MS } from './gate.ts';

export const WORKERS = 3;

/** With small chunks, a reducer that stops at a gate has fetched only the start of its partition. */
export const DAEMONS = {
  workers: WORKERS,
  config: { 'rss.worker.flush.queue.capacity': 32, 'rss.worker.fetch.chunk.size': '16k' },
};

/** Two tasks run at once, so when two wait at a gate, all before them have finished. */
export const SLOTS = 2;

export async function openSession({ spark, cluster }: Rig, conf: Config = {}): Promise<void> {
  await spark.open({
    ...onShoal(cluster),
    // A map that stops at a gate has then pushed most of what it wrote.
    'spark.rss.push.data.buffer.size': '8k',
    'spark.rss.merge.push.data.threshold': '32k',
    ...conf,
  });
}

export async function executorsBecome(spark: SparkDriver, count: number): Promise<void> {
  const obstacle = async (): Promise<string | false> => {
    const registered = await spark.run<number>('faults.Jobs.executors');
    return registered !== count && `there are ${registered}`;
  };
  await waitFor(`${count} executors`, obstacle, PATIENCE_MS);
}

/** Brings back the daemons that a test ended, and checks that its shuffles leave nothing once released. */
export function resetAfterEach(rig: Rig): void {
  afterEach(async () => {
    const { spark, cluster } = rig;
    if (!cluster.master.running) await cluster.startMaster();
    for (const [index, worker] of cluster.workers.entries()) {
      if (index >= WORKERS) await worker.kill();
      else if (worker.running) worker.signal('SIGCONT');
      else await cluster.startWorker(index);
    }
    await spark.run('faults.Jobs.reset');
    await healed(cluster);
    await emptied(cluster);
    await spark.takeTasks();
  });
}
