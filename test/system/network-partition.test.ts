import { expect, it, onTestFinished } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import type { ProcessCluster } from '#daemon/local/process-cluster';
import { emptyShuffle, locationsOf, writtenShuffle } from '../faults/fixture.ts';
import { startCluster } from '../support/cluster.ts';
import { emptied, healed, masterStatus } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import { BridgedNetwork, type Namespace } from '../support/namespaces.ts';
import { segmentsIn } from '../support/store-files.ts';

const data = new Dataset({ maps: 2, partitions: 12, records: 4000, recordBytes: 1000 });

/** Three namespaces, with workers in the first ones. The master and the test are outside them. */
async function startApart(
  workers: number,
  config: Config,
): Promise<{ cluster: ProcessCluster; nodes: [Namespace, Namespace, Namespace] }> {
  const network = await BridgedNetwork.create(3);
  onTestFinished(() => network.remove());
  const open = { 'rss.master.address': `${network.address}:0`, 'rss.auth.enabled': false };
  const cluster = await startCluster({ workers: 0, config: { ...open, ...config } });
  await Promise.all(
    network.nodes.slice(0, workers).map(({ wrapper }, index) => cluster.startWorker(index, { wrapper })),
  );
  return { cluster, nodes: network.nodes as [Namespace, Namespace, Namespace] };
}

async function stateAt(cluster: ProcessCluster, { address }: Namespace): Promise<string | undefined> {
  return (await masterStatus(cluster)).workers.find(({ host }) => host === address)?.state;
}

it('a writer and a reader leave behind a worker that is cut off, long before it counts as lost', async () => {
  const { cluster, nodes } = await startApart(3, { 'rss.worker.timeout': '1h' });
  const beingRead = await writtenShuffle(cluster, data);
  const beingWritten = await emptyShuffle(cluster, data);
  await data.commit(beingWritten, [0]);
  const writer = beingWritten.writer(1);
  await data.write(writer, 1, 0, 2000);

  let commit: Promise<unknown> | undefined;
  const records = await data.check(beingRead, () => {
    if (commit) return;
    nodes[0].cutOff();
    commit = data.write(writer, 1, 2000).then(() => writer.commit());
  });
  expect(records).toBe(data.total);
  expect(await commit).toEqual({ won: true });
  expect(await data.check(beingWritten)).toBe(data.total);
  await expect.poll(() => stateAt(cluster, nodes[0])).toBe('unreachable');

  nodes[0].reconnect();
  await healed(cluster);
  await cluster.workers[1]!.kill();
  for (const shuffle of [beingRead, beingWritten]) expect(await data.check(shuffle)).toBe(data.total);
});

it('two workers that reach the master but not each other do not stop a job, or cost it a copy', async () => {
  const { cluster, nodes } = await startApart(3, {});
  const shuffle = await emptyShuffle(cluster, data);
  const { length: ranges } = await locationsOf(cluster, shuffle);
  nodes[0].cutOff([nodes[1].address]);
  await data.commit(shuffle);
  expect((await locationsOf(cluster, shuffle)).length).toBeGreaterThan(ranges);
  await cluster.workers[2]!.kill();
  expect(await data.check(shuffle)).toBe(data.total);
});

it('a worker that is cut off until it is lost has its copies replaced, and drops its own on return', async () => {
  const { cluster, nodes } = await startApart(3, { 'rss.worker.timeout': '6s' });
  const shuffle = await writtenShuffle(cluster, data);
  await shuffle.sync();
  nodes[0].cutOff();
  await expect.poll(() => stateAt(cluster, nodes[0])).toBe('lost');
  await expect.poll(async () => (await masterStatus(cluster)).locationsShort).toBe(0);

  nodes[0].reconnect();
  await healed(cluster);
  const directory = cluster.workerDirectories(0)[0]!;
  await expect.poll(() => segmentsIn(directory)).toEqual([]);
  expect(await data.check(shuffle)).toBe(data.total);
  await shuffle.delete();
  await emptied(cluster);
});

it('a worker comes back at another address with the only copy', async () => {
  const { cluster, nodes } = await startApart(1, {});
  const shuffle = await writtenShuffle(cluster, data, { 'rss.push.data.replicate': false });
  await cluster.workers[0]!.kill('SIGTERM');
  await cluster.startWorker(0, { wrapper: nodes[1].wrapper });
  expect((await masterStatus(cluster)).workers).toMatchObject([{ host: nodes[1].address, state: 'active' }]);
  expect(await data.check(shuffle)).toBe(data.total);
});
