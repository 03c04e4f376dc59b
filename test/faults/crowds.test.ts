// What some peers do, or fail to do, must not hold up the others.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { connect as dial } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { ignore } from '#common/runtime/waiting';
import { readMetric } from '#bench/rig/read-metric';
import { emptied, healed, masterStatus } from '../support/cluster-state.ts';
import { restartMaster, startCluster } from '../support/cluster.ts';
import { Dataset } from '../support/dataset.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { testApplication, writtenShuffle } from './fixture.ts';

const ONE_COPY = { 'rss.push.data.replicate': false, 'rss.compression.codec': 'none' };

test('a read ends while stalled readers still hold their connections', async () => {
  const cluster = await startCluster({ workers: 1 });
  const large = new Dataset({ maps: 1, partitions: 1, records: 6000, recordBytes: 10_000 });
  const small = new Dataset({ maps: 1, partitions: 1, records: 300, recordBytes: 10_000 });
  const app = await testApplication(cluster, ONE_COPY);
  const [stalledOn, other] = [
    await app.createShuffle(large.dimensions),
    await app.createShuffle(small.dimensions),
  ];
  await large.commit(stalledOn);
  await small.commit(other);
  const script = fileURLToPath(new URL('stalling-reader.js', import.meta.url));
  const stalled = Array.from({ length: 4 }, () => {
    const child = spawn(process.execPath, [script, JSON.stringify(stalledOn.handle), '3'], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    return once(child.stdout, 'data');
  });
  await Promise.all(stalled);
  const connections = await readMetric(cluster.workers[0]!, 'shoal_worker_connections');
  expect(connections).toBeGreaterThanOrEqual(12);

  expect(await small.check(other)).toBe(small.total);
  // The worker gives up on them after 30 s, which the read must not have waited for.
  expect(await readMetric(cluster.workers[0]!, 'shoal_worker_connections')).toBe(connections + 1);
});

test('a flood of connections holds no more descriptors than the limit, and a few refusals', async () => {
  const cluster = await startCluster({ workers: 1, config: { 'rss.limit.connections': 20 } });
  const worker = cluster.workers[0]!;
  const descriptors = (): number => readdirSync(`/proc/${worker.pid}/fd`).length;
  const before = descriptors();
  // They all wait in the listener's backlog, and are accepted in one burst.
  worker.signal('SIGSTOP');
  const port = Number(worker.address.split(':')[1]);
  const sockets = Array.from({ length: 800 }, () => dial(port, '127.0.0.1').on('error', ignore).resume());
  onTestFinished(() => sockets.forEach((socket) => socket.destroy()));
  await Promise.all(sockets.map((socket) => once(socket, 'connect')));
  worker.signal('SIGCONT');
  let most = 0;
  const open = (): number => {
    most = Math.max(most, descriptors() - before);
    return sockets.filter(({ destroyed }) => !destroyed).length;
  };
  await expect.poll(open, { interval: 1 }).toBeLessThanOrEqual(20);
  expect(most).toBeLessThan(20 + 64 + 10);
});

test('a worker with a stuck I/O thread registers again, serves from its others, and catches up', async () => {
  const disks = ['a', 'b'].map((name) => join(temporaryFolder(), name));
  const cluster = await startCluster({
    workers: 0,
    config: { 'rss.worker.base.dirs': disks.join(), 'rss.worker.threads': 2 },
  });
  const STALL_FILE = join(cluster.directory, 'stalled');
  const NODE_OPTIONS = `--import=${new URL('stall-io-thread.js', import.meta.url).href}`;
  await cluster.startWorker(0, { env: { STALL_FILE, NODE_OPTIONS } });
  const app = await testApplication(cluster, ONE_COPY);
  const data = new Dataset();
  const kept = await writtenShuffle(cluster, data, ONE_COPY);
  // So many copies take several pages of a welcome.
  await Promise.all(Array.from({ length: 150 }, () => app.createShuffle({ partitions: 8 })));

  writeFileSync(STALL_FILE, '');
  await restartMaster(cluster);
  const health = async (): Promise<string[]> =>
    (await masterStatus(cluster)).workers.flatMap(({ state, stores }) => [
      state,
      ...stores.map((one) => one.health),
    ]);
  await expect.poll(health).toEqual(['active', 'healthy', 'unresponsive']);
  const later = await app.createShuffle(data.dimensions);
  await data.commit(later);
  expect(await data.check(later)).toBe(data.total);
  expect(cluster.master.log).not.toContain('refused a worker');
  await app.delete();

  rmSync(STALL_FILE);
  await healed(cluster);
  expect(await data.check(kept)).toBe(data.total);
  await kept.delete();
  await emptied(cluster);
});
