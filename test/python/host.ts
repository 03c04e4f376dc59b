// Runs real daemons and the SDK for the Python tests. Each line of input is a call, and each line of output its result.
import { createHash } from 'node:crypto';
import { createInterface } from 'node:readline';
import { connect, openShuffle, type ShuffleHandle } from 'shoal';
import type { Config } from '#daemon/local/daemon-process';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { type Cluster, emptied, healed } from '../support/cluster-state.ts';
import { Authority, Secret } from '../support/credentials.ts';
import { GroupCluster } from '../support/group-cluster.ts';

const clusters: (ProcessCluster | GroupCluster)[] = [];

function describe(id: number): object {
  const cluster = clusters[id]!;
  const masters = cluster instanceof GroupCluster ? cluster.masters : [cluster.master];
  return {
    id,
    address: cluster.address,
    masters: masters.map(({ pid, httpUrl }) => ({ pid, url: httpUrl })),
    workers: cluster.workers.map(({ pid, httpUrl, address }, index) => ({
      pid,
      url: httpUrl,
      address,
      folder: cluster.workerDirectories(index)[0],
    })),
  };
}

const calls = {
  async start(workers: number, masters: number, config: Config) {
    if (masters === 1) return describe(clusters.push(await ProcessCluster.start({ workers, config })) - 1);
    const group = await GroupCluster.prepare({ workers, masters, config });
    const id = clusters.push(group) - 1;
    await group.start();
    return describe(id);
  },
  stop: (id: number) => clusters[id]!.stop(),
  killWorker: (id: number, index: number) => clusters[id]!.workers[index]!.kill(),
  startWorker: (id: number, index: number) => clusters[id]!.startWorker(index).then(() => describe(id)),
  async restartMaster(id: number) {
    const cluster = clusters[id] as ProcessCluster;
    await cluster.master.kill();
    await cluster.startMaster();
    return describe(id);
  },
  leader: (id: number) => (clusters[id] as GroupCluster).settled(),
  healed: (id: number) => healed(clusters[id] as Cluster),
  emptied: (id: number) => emptied(clusters[id] as Cluster),

  credentials(folder: string) {
    const [secret, authority] = [new Secret(folder), new Authority(folder)];
    return {
      secret: secret.file,
      tokens: { ann: secret.token('ann'), bob: secret.token('bob') },
      daemon: authority.issue('daemon'),
      client: authority.issue('client'),
      stranger: new Authority(folder, 'other authority').issue('stranger'),
    };
  },

  /** Each map is a list of partitions with their records in hexadecimal. */
  async sdkWrite(master: string, config: Config, partitions: number, maps: [number, string][][]) {
    await using app = await connect({ master, name: 'SDK', config });
    const shuffle = await app.createShuffle({ maps: maps.length, partitions });
    for (const [map, records] of maps.entries()) {
      const writer = shuffle.writer(map);
      for (const [partition, hex] of records)
        if (!writer.write(partition, Buffer.from(hex, 'hex'))) await writer.drain();
      await writer.commit();
    }
    return shuffle.handle;
  },
  /** Gives each record's partition, map and SHA-256. */
  async sdkRead(handle: ShuffleHandle) {
    await using shuffle = await openShuffle(handle);
    const records = [];
    for await (const batch of shuffle.read({ from: 0, to: shuffle.partitions }))
      for (const record of batch)
        records.push([batch.partition, batch.map, createHash('sha256').update(record).digest('hex')]);
    return records;
  },
  /** Gives the rows of all partitions, as JavaScript's Arrow reads them. */
  async sdkReadRows(handle: ShuffleHandle) {
    const { tableFromIPC } = await import('apache-arrow');
    await using shuffle = await openShuffle(handle);
    const rows: unknown[] = [];
    for await (const batch of shuffle.read({ from: 0, to: shuffle.partitions }))
      for (const record of batch) rows.push(...tableFromIPC(record));
    return rows;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line) as [keyof typeof calls, ...unknown[]];
  try {
    console.log(JSON.stringify({ result: await (calls[name] as (...args: unknown[]) => unknown)(...args) }));
  } catch (error) {
    console.log(JSON.stringify({ error: (error as Error).stack }));
  }
}
await Promise.all(clusters.map((cluster) => cluster.stop()));
