import { onTestFinished } from 'vitest';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import { type ClusterOptions, ProcessCluster } from '#daemon/local/process-cluster';

/** An 8 MiB pool per directory, in place of 128 MiB. */
const SMALL_POOL = { 'rss.worker.flush.queue.capacity': 32 };

/** Real daemons for one test. When it ends they are removed, and if it failed their logs are printed. */
export async function startCluster({ workers, config, env }: ClusterOptions = {}): Promise<ProcessCluster> {
  const sized = Object.keys(config ?? {}).some((key) => key.endsWith('worker.flush.queue.capacity'));
  const cluster = await ProcessCluster.start({
    workers,
    env,
    config: sized ? config : { ...SMALL_POOL, ...config },
  });
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') {
      for (const daemon of [cluster.master, ...cluster.workers]) console.error(daemon.log.slice(-8000));
    }
    await cluster.stop();
  });
  return cluster;
}

/** Ends a worker, and starts it again on the same directories. */
export async function restartWorker(
  cluster: ProcessCluster,
  index: number,
  signal: NodeJS.Signals = 'SIGKILL',
): Promise<DaemonProcess> {
  await cluster.workers[index]?.kill(signal);
  return cluster.startWorker(index);
}

/** Ends the master, and starts it again with the same state and port. */
export async function restartMaster(
  cluster: ProcessCluster,
  signal: NodeJS.Signals = 'SIGKILL',
): Promise<DaemonProcess> {
  await cluster.master.kill(signal);
  return cluster.startMaster();
}

/** Stops a daemon with its sockets open, as a long pause would. The result lets it run again. */
export function freeze(daemon: DaemonProcess): () => void {
  daemon.signal('SIGSTOP');
  return () => daemon.signal('SIGCONT');
}

export async function httpGet(
  daemon: DaemonProcess,
  path: string,
): Promise<{ status: number; body: string }> {
  const response = await fetch(daemon.httpUrl + path, { signal: AbortSignal.timeout(10_000) });
  return { status: response.status, body: await response.text() };
}
