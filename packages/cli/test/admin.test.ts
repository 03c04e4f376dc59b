import { expect, test } from 'vitest';
import { connect } from '#client/index';
import { healed } from '../../../test/support/cluster-state.ts';
import { freeze, startCluster } from '../../../test/support/cluster.ts';
import { holdPort, shoal } from '../../../test/support/command.ts';
import { freePort } from '../../../test/support/ports.ts';
import { temporaryFolder } from '../../../test/support/temporary-folder.ts';

test('status shows workers, directories and applications', async () => {
  const cluster = await startCluster({ workers: 1 });
  await using app = await connect({ master: cluster.address, name: 'nightly report' });
  const args = ['status', '--master', `rss://${cluster.address}`];

  const { code, stdout } = await shoal(cluster.directory, args);
  expect(code).toBe(0);
  expect(stdout).toContain('Cluster default: 1 worker, 1 application, 0 shuffles');
  for (const text of [
    cluster.workers[0]!.address,
    cluster.workerDirectories(0)[0],
    'healthy',
    'nightly report',
  ]) {
    expect(stdout).toContain(text);
  }
  expect(JSON.parse((await shoal(cluster.directory, [...args, '--json'])).stdout)).toMatchObject({
    workers: [{ state: 'active' }],
    applications: [{ id: app.id }],
  });
});

test.each([
  ['refuses', freePort],
  ['never answers', async () => (await holdPort()).port],
])('status names a master that %s', async (_how, findPort) => {
  const address = `127.0.0.1:${await findPort()}`;
  const outcome = await shoal(temporaryFolder(), ['status', '--master', address], {
    RSS_RPC_TIMEOUT: '300ms',
  });
  expect(outcome).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/^shoal: .*\n$/) });
  expect(outcome.stderr).toContain(address);
});

test('decommission reports a stall, waits rather than leave one copy, and can be forced', async () => {
  const cluster = await startCluster({ workers: 1 });
  const leaving = cluster.workers[0]!;
  await using app = await connect({ master: cluster.address, name: 'job' });
  await using shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
  const writer = shuffle.writer(0);
  writer.write(0, Uint8Array.of(7));
  await writer.commit();
  const decommission = (...args: string[]) =>
    shoal(cluster.directory, ['decommission', '--master', cluster.address, ...args]);

  expect(await decommission('nobody')).toMatchObject({ code: 1, stderr: expect.stringContaining('nobody') });
  expect(await decommission(leaving.address)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no other worker'),
  });

  await cluster.startWorker();
  await healed(cluster);
  // With its worker out of reach, the move cannot advance.
  const thaw = freeze(leaving);
  const stalled = await decommission(leaving.address, '--stall-timeout', '1s');
  expect(stalled).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/has 1 copy left.*; no copy has moved for 1s/),
  });
  thaw();
  const [, id] = /"shoal decommission (\w+)"/.exec(stalled.stderr)!;
  // The new worker has made it two copies, and would be left with the only one.
  await expect
    .poll(async () => (await decommission(id!, '--stall-timeout', '1s')).stderr)
    .toMatch(/one copy.*force the decommission/);
  expect(leaving.running).toBe(true);
  expect(await decommission(id!, '--force')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is decommissioned'),
  });
  expect(await leaving.exited()).toEqual({ code: 0, signal: null });
  const records = [];
  for await (const batch of shuffle.read(0)) records.push(...batch);
  expect(records).toEqual([Uint8Array.of(7)]);
});
