// What a cluster of real processes says about itself. Nothing here needs vitest, so the chaos runner uses it too.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterStatus, Heartbeat } from '#common/protocol/messages';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import { segmentsIn } from './store-files.ts';

const POLL_MS = 50;

/** With one master, or with a group of them. */
export interface Cluster {
  readonly workers: readonly DaemonProcess[];
  readonly master?: DaemonProcess;
  leader?(): Promise<DaemonProcess>;
}

async function fetchStatus(daemon: DaemonProcess): Promise<unknown> {
  if (!daemon.running)
    throw new Error(`a ${daemon.role} has exited; its log ends: ${daemon.log.slice(-2000)}`);
  const response = await fetch(`${daemon.httpUrl}/api/v1/status`, {
    // A kept connection would not outlive a partition.
    headers: { connection: 'close' },
    signal: AbortSignal.timeout(30_000),
  });
  return response.json();
}

export async function masterStatus(cluster: Cluster): Promise<ClusterStatus> {
  return (await fetchStatus(cluster.master ?? (await cluster.leader!()))) as ClusterStatus;
}

/** Of one master of a group: leader, follower or waiting. */
export async function roleOf(master: DaemonProcess): Promise<string> {
  return ((await fetchStatus(master)) as { role: string }).role;
}

export function workerStatus(worker: DaemonProcess): Promise<Heartbeat & { worker: string }> {
  return fetchStatus(worker) as Promise<Heartbeat & { worker: string }>;
}

/** Waits until `obstacle` names none. After the deadline it throws the last one. */
export async function waitFor(
  goal: string,
  obstacle: () => Promise<string | false | undefined> | string | false | undefined,
  timeoutMs = 45_000,
): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  for (let problem = await obstacle(); problem; problem = await obstacle()) {
    if (performance.now() > deadline) throw new Error(`waited ${timeoutMs} ms for ${goal}, but ${problem}`);
    await sleep(POLL_MS);
  }
}

/** Waits until every running worker is in service, and every location has all its copies. */
export function healed(cluster: Cluster, timeoutMs?: number): Promise<void> {
  const obstacle = async (): Promise<string | false> => {
    // Workers first: damage that they no longer report has been repaired, or is known to the master.
    const running = await Promise.all(cluster.workers.filter((one) => one.running).map(workerStatus));
    const { workers, locationsShort } = await masterStatus(cluster);
    for (const { worker, damaged, stores } of running) {
      const known = workers.find(({ id }) => id === worker);
      if (known?.state !== 'active') return `worker ${worker} is ${known?.state ?? 'unknown'}`;
      if (damaged.length > 0) return `worker ${worker} has ${damaged.length} damaged copies`;
      const unfit = [...stores, ...known.stores].find(({ health }) => health !== 'healthy');
      if (unfit) return `${unfit.path} is ${unfit.health}: ${unfit.problem}`;
    }
    return locationsShort > 0 && `${locationsShort} locations have too few copies`;
  };
  return waitFor('the cluster to heal', obstacle, timeoutMs);
}

/** Waits until no shuffle, slot, copy, pool buffer or segment is left. */
export function emptied(cluster: Cluster, timeoutMs?: number): Promise<void> {
  const obstacle = async (): Promise<string | undefined> => {
    const { shuffles, locations, workers } = await masterStatus(cluster);
    const running = await Promise.all(cluster.workers.filter((one) => one.running).map(workerStatus));
    const stores = running.flatMap((worker) => worker.stores);
    const counts = {
      shuffles: [shuffles],
      locations: [locations],
      slots: workers.map(({ slotsUsed }) => slotsUsed),
      copies: workers.map(({ copies }) => copies),
      'pool bytes': stores.map(({ poolUsedBytes }) => poolUsedBytes),
      'stored bytes': stores.map(({ storedBytes }) => storedBytes),
      segments: stores.map(({ path }) => segmentsIn(path).length),
    };
    const left = Object.entries(counts).filter(([, numbers]) => numbers.some((number) => number !== 0));
    return left.map(([name, numbers]) => `${name} left: ${numbers.join(', ')}`).join('; ');
  };
  return waitFor('everything to be freed', obstacle, timeoutMs);
}
