import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { restartMaster, restartWorker, startCluster } from '../../../test/support/cluster.ts';
import { cleanEnvironment, holdPort, isAlive, ROOT, run, shoal } from '../../../test/support/command.ts';
import { temporaryFolder } from '../../../test/support/temporary-folder.ts';
import { startLocalCluster } from '../src/local/index.ts';

const script = (source: string): string[] => ['--input-type=module', '--eval', source];

async function workerIds(address: string): Promise<string[]> {
  const { stdout } = await shoal(temporaryFolder(), ['status', '--json', '--master', address]);
  const { workers } = JSON.parse(stdout) as { workers: { id: string; state: string }[] };
  return workers.filter(({ state }) => state === 'active').map(({ id }) => id);
}

test("a local cluster ignores the caller's settings, loads no fastify, and leaves nothing", async () => {
  const [scratch, conf] = [temporaryFolder(), temporaryFolder()];
  writeFileSync(join(conf, 'rss-defaults.conf'), 'rss.worker.timeout never');
  const source = `
    import { createRequire } from 'node:module';
    import { startLocalCluster } from 'shoal/local';
    const cluster = await startLocalCluster({ workers: 1 });
    await cluster.stop();
    await cluster[Symbol.asyncDispose]();
    console.log(Object.keys(createRequire(import.meta.url).cache).filter((path) => path.includes('fastify')));`;
  const env = { TMPDIR: scratch, RSS_CONF_DIR: conf, RSS_FLUSH_TIMEOUT: 'never' };
  expect(await run(process.execPath, script(source), { cwd: ROOT, env })).toEqual({
    code: 0,
    stdout: '[]\n',
    stderr: '',
  });
  expect(readdirSync(scratch)).toEqual([]);
});

test('the daemons and the folder go when the parent is killed', async () => {
  const scratch = temporaryFolder();
  const source = `
    import { ProcessCluster } from './dist/packages/daemon/src/local/process-cluster.js';
    const { master, workers } = await ProcessCluster.start({ workers: 1 });
    console.log(JSON.stringify([master.pid, workers[0].pid]));`;
  const env = { ...cleanEnvironment(), TMPDIR: scratch };
  const parent = spawn(process.execPath, script(source), {
    cwd: ROOT,
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void parent.kill('SIGKILL'));
  await once(parent.stdout, 'readable');
  const pids = JSON.parse(String(parent.stdout.read())) as number[];
  expect(pids.map(isAlive)).toEqual([true, true]);
  expect(readdirSync(scratch)).toHaveLength(1);

  parent.kill('SIGKILL');
  await expect.poll(() => [...pids.filter(isAlive), ...readdirSync(scratch)]).toEqual([]);
});

test('workers share the directories that the config names, and clear them', async () => {
  const disk = temporaryFolder();
  const cluster = await startLocalCluster({
    config: { 'rss.worker.base.dirs': disk, 'rss.worker.flush.queue.capacity': 8 },
  });
  onTestFinished(() => cluster.stop());
  expect(await workerIds(cluster.address)).toHaveLength(2);
  expect(readdirSync(disk).flatMap((name) => readdirSync(join(disk, name)))).toEqual([
    'worker-0',
    'worker-1',
  ]);
  await cluster.stop();
  expect(readdirSync(disk)).toEqual([]);
});

test('a start that fails gives the cause, and leaves nothing', async () => {
  const scratch = temporaryFolder();
  vi.stubEnv('TMPDIR', scratch);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { port } = await holdPort();
  await expect(startLocalCluster({ workers: -1 })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  await expect(startLocalCluster({ config: { 'rss.flush.timeout': 5 } })).rejects.toMatchObject({
    code: 'INVALID_CONFIG',
  });
  await expect(startLocalCluster({ workers: 1, config: { 'rss.pushserver.port': port } })).rejects.toThrow(
    String(port),
  );
  expect(readdirSync(scratch)).toEqual([]);
});

test('a restarted master keeps its address, and a restarted worker its identity', async () => {
  const cluster = await startCluster({ workers: 1 });
  const [address, ids] = [cluster.address, await workerIds(cluster.address)];
  expect((await restartMaster(cluster)).address).toBe(address);
  await restartWorker(cluster, 0);
  expect(await workerIds(address)).toEqual(ids);
});
