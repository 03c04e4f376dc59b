// This process keeps the cluster of a `runJob` that names no master.
import type { ClusterTasks } from '#client/jobs/runner/cluster-process';
import { serveTasks } from '#client/jobs/task-process';
import { hasCode, messageOf } from '#common/errors';
import { ProcessCluster } from '#daemon/local/process-cluster';

const MAX_RESTARTS = 3;

let cluster: ProcessCluster | undefined;

/** Starts a daemon again when it dies, as it may when the machine runs short of memory. */
async function keepRunning(
  exit: Promise<unknown>,
  start: () => Promise<{ exit: Promise<unknown> }>,
): Promise<void> {
  try {
    for (let restarts = 0; restarts < MAX_RESTARTS; restarts++) {
      await exit;
      ({ exit } = await start());
    }
  } catch (error) {
    if (cluster && !hasCode(error, 'CLOSED'))
      process.emitWarning(`the job's cluster has lost a daemon: ${messageOf(error)}`, 'ShoalWarning');
  }
}

serveTasks({
  async start(options) {
    const started = (cluster = await ProcessCluster.start(options));
    void keepRunning(started.master.exit, () => started.startMaster());
    for (const [index, { exit }] of started.workers.entries())
      void keepRunning(exit, () => started.startWorker(index));
    return started.address;
  },
  async stop() {
    const stopping = cluster?.stop();
    cluster = undefined;
    await stopping;
  },
} satisfies ClusterTasks);
