import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { waitFor } from '../support/cluster-state.ts';
import { GroupCluster, type GroupOptions, privateHost } from '../support/group-cluster.ts';

/** A group for one test, with nothing started. If the test fails, the daemons' logs are printed. */
export async function prepareGroup(options: GroupOptions = {}): Promise<GroupCluster> {
  const config = { 'worker.flush.queue.capacity': 32, ...options.config };
  const group = await GroupCluster.prepare({ ...options, config });
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail')
      for (const daemon of [...group.masters, ...group.workers]) console.error(daemon?.log.slice(-4000));
    await group.stop();
  });
  return group;
}

export async function startGroup(options: GroupOptions = {}): Promise<GroupCluster> {
  const group = await prepareGroup(options);
  await group.start();
  return group;
}

/** An etcd with its default limits, for a file's tests. Gives its client URL. */
export function sharedEtcd(): string {
  const host = privateHost();
  const [url, peerUrl] = [`http://${host}:2379`, `http://${host}:2380`];
  let stop: () => Promise<void>;
  beforeAll(async () => {
    const folder = mkdtempSync(join(tmpdir(), 'shoal-test-etcd-'));
    const flags = {
      'listen-client-urls': url,
      'advertise-client-urls': url,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
    };
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const etcd = spawn('etcd', args, { cwd: folder, stdio: 'ignore' });
    const closed = once(etcd, 'close');
    stop = async () => {
      etcd.kill('SIGKILL');
      await closed.finally(() => rmSync(folder, { recursive: true }));
    };
    await once(etcd, 'spawn');
    await waitFor('etcd', () => fetch(`${url}/health`).then(({ ok }) => !ok && 'it is not healthy', String));
  });
  afterAll(() => stop());
  return url;
}
