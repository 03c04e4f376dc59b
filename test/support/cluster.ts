import { onTestFinished } from 'vitest';
import type { DaemonProcess } from '../../packages/cli/src/local/daemon-process.ts';
import { type ClusterOptions, ProcessCluster } from '../../packages/cli/src/local/process-cluster.ts';

/** An 8 MiB pool per directory, in place of 128 MiB. */
const SMALL_POOL = { 'rss.worker.flush.queue.capacity': 32 };

/** Real daemons for one test. When it ends they are removed, and if it failed their logs are printed. */
export async function startCluster({ workers, config }: ClusterOptions = {}): Promise<ProcessCluster> {
  const sized = Object.keys(config ?? {}).some((key) => key.endsWith('worker.flush.queue.capacity'));
  const cluster = await ProcessCluster.start({
    workers,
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

/** The sum of a metric's series that have these labels. A name that the daemon does not export is an error. */
export async function readMetric(
  daemon: DaemonProcess,
  name: string,
  labels: Record<string, string> = {},
): Promise<number> {
  const { body } = await httpGet(daemon, '/metrics');
  const family = name.replace(/_(count|sum|bucket)$/, '');
  if (![name, family].some((type) => body.includes(`# TYPE ${type} `))) {
    throw new Error(`the ${daemon.role} has no metric ${name}`);
  }
  return body
    .split('\n')
    .filter((line) => line.startsWith(`${name} `) || line.startsWith(`${name}{`))
    .filter((line) => Object.entries(labels).every(([label, value]) => line.includes(`${label}="${value}"`)))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}
