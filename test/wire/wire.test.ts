import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { connect, openShuffle, type Shuffle } from 'shoal';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { MANIFEST_PARTITION, packBatch, recordsOf } from './batches.ts';
import { Attempt, pushSection, readPartition } from './client.ts';
import { decode, encode, type Location, type Opened, type Watched } from './schema.ts';
import { batchesIn, readBlocks } from './segment-reader.ts';
import { MasterConnection, WorkerConnection } from './transport.ts';

const PARTITIONS = 20;

/** Empty partitions and ranges, an empty record, text that compresses, and noise that fills several chunks. */
function outputOf(map: number): string[][] {
  const noise = createHash('shake256', { outputLength: 900_000 }).update(String(map)).digest('base64');
  const output = Array.from({ length: PARTITIONS }, (): string[] => []);
  output[0] = [`first of ${map}`, '', 'é'.repeat(100)];
  output[1] = ['before', noise, 'after'];
  output[PARTITIONS - 1] = Array.from({ length: 12 }, (_, index) => `${map}:${index} `.repeat(3000));
  return output;
}

async function writeWithSdk(shuffle: Shuffle, map: number, output: string[][]): Promise<void> {
  const writer = shuffle.writer(map);
  for (const [partition, records] of output.entries()) {
    for (const record of records) if (!writer.write(partition, Buffer.from(record))) await writer.drain();
  }
  await writer.commit();
}

/** A shuffle made by the independent client, and opened by the SDK too. */
async function setUp(maps: number) {
  const cluster = await startCluster();
  const master = new MasterConnection(cluster.address);
  onTestFinished(() => master.close());
  const lease = (await master.call('JoinApplication', { id: 'wire', name: 'wire' })) as object;
  const shape = { partitions: PARTITIONS, maps, copies: 2, minCopies: 2, codec: 1 };
  const opened = (await master.call('CreateShuffle', { ...lease, token: 'once', ...shape })) as Opened;
  const shuffle = await openShuffle({ id: opened.shape.id }, { master: cluster.address });
  onTestFinished(() => shuffle.close());
  const revive = async ({ range, epoch }: Location): Promise<void> => {
    await master.call('Revive', { shuffle: opened.shape.id, failed: [{ range, epoch }] });
  };
  return { master, opened, shuffle, revive };
}

describe('a client written from docs/wire-protocol.md', () => {
  it('commits a map, across epochs, that the SDK reads and the master finds whole', async () => {
    const { master, opened, shuffle, revive } = await setUp(1);
    const output = outputOf(0);
    let pushed = 0;
    const outcome = await new Attempt(master, opened, 0, output).commit(async (location) => {
      if (++pushed % 10 === 0) await revive(location);
    });
    expect(outcome).toEqual({ won: true });
    expect(await new Attempt(master, opened, 0, [['too late']]).commit()).toEqual({ won: false });

    const read = output.map((): string[] => []);
    for await (const batch of shuffle.read({ from: 0, to: PARTITIONS })) {
      for (const record of batch) read[batch.partition]!.push(Buffer.from(record).toString());
    }
    expect(read).toEqual(output);
    expect(await shuffle.sizes()).toEqual(output.map((records) => Buffer.byteLength(records.join(''))));
    expect(await shuffle.verify()).toEqual([]);
  });

  it('reads what the SDK wrote from either copy, and computes the same fingerprints', async () => {
    const { master, opened, shuffle, revive } = await setUp(2);
    const outputs = [outputOf(0), outputOf(1)];
    await writeWithSdk(shuffle, 0, outputs[0]!);
    await revive(opened.layout.locations[0]!);
    await writeWithSdk(shuffle, 1, outputs[1]!);

    for (const partition of [0, 1, 2, 10, PARTITIONS - 1]) {
      const expected = outputs.map((output) => output[partition]);
      for (const copy of [0, 1])
        expect(await readPartition(master, opened, partition, copy)).toEqual(expected);
    }
    const { winners } = (await master.call('WatchShuffle', { shuffle: opened.shape.id })) as Watched;
    expect(winners.map(({ fingerprint }) => fingerprint)).toEqual(
      outputs.map((output, map) => new Attempt(master, opened, map, output).fingerprint()),
    );
  });

  it('gets the outcomes and errors that the page lists', async () => {
    const { master, opened } = await setUp(1);
    const location = opened.layout.locations[0]!;
    const { host, fetchPort, store } = location.copies[0]!;
    const attempt = 'ab'.repeat(16);
    const fields = { attempt, map: 0, partition: 0, number: 0, records: 1, flags: 0, raw: Buffer.of(0) };
    const push = (position: number, batch = packBatch(fields), to = location): Promise<string> =>
      pushSection(opened.shape.id, attempt, to, position, batch);
    expect(await push(1)).toBe('GAP');
    expect(await push(0, packBatch(fields).fill(1, 48))).toBe('CORRUPT');
    expect([await push(0), await push(0)]).toEqual(['STORED', 'STORED']);
    expect(await push(0, undefined, { ...location, epoch: 2 })).toBe('CLOSED');

    using worker = new WorkerConnection(host, fetchPort);
    const key = { shuffle: opened.shape.id, range: 0, epoch: 1, store };
    const query = { key, attempts: { digest: attempt }, partitions: { from: 0, to: 1 } };
    const uneven = encode('Manifest', { partitions: [0, 1], batches: [1] });
    const refusals = [
      ['CONFLICT', () => worker.request('manifests', query)],
      ['NOT_FOUND', () => worker.request('fetch', { ...query, key: { ...key, epoch: 2 } })],
      ['CLOSED', () => worker.request('next', { cursor: 7 })],
      ['UNSUPPORTED', () => worker.exchange(99, Buffer.alloc(0), Buffer.alloc(10))],
      ['INVALID_ARGUMENT', () => worker.exchange(8, Buffer.of(0xff))],
      ['INVALID_ARGUMENT', () => push(1, packBatch({ ...fields, partition: PARTITIONS - 1 }))],
      [
        'INVALID_ARGUMENT',
        () => push(1, packBatch({ ...fields, partition: MANIFEST_PARTITION, raw: uneven })),
      ],
      ['INVALID_ARGUMENT', () => master.call('Revive', { shuffle: key.shuffle, failed: [{ epoch: 2 }] })],
      ['NOT_FOUND', () => master.call('OpenShuffle', { shuffle: `${opened.shape.id}0` })],
    ] as const;
    for (const [code, request] of refusals) await expect(request()).rejects.toMatchObject({ code });
    expect((await worker.request('ping', {})).reply).toEqual({});

    using newer = new WorkerConnection(host, fetchPort, 2);
    await expect(newer.receive()).rejects.toMatchObject({ code: 'UNSUPPORTED', id: 0 });
    await expect(newer.receive()).rejects.toThrow('the worker closed the connection');
  });
});

describe('a reader written from docs/file-format.md', () => {
  it("finds the winners in the master's store, and their records in a worker's segments", async () => {
    const cluster = await startCluster({ workers: 1 });
    // Small batches give the index several pages, and each sync ends a block.
    const config = { 'rss.push.data.replicate': false, 'rss.push.data.buffer.size': '2k' };
    await using app = await connect({ master: cluster.address, name: 'files', config });
    const shuffle = await app.createShuffle({ maps: 2, partitions: PARTITIONS });
    const outputs = [outputOf(0), outputOf(1)];
    for (const [map, output] of outputs.entries()) {
      await writeWithSdk(shuffle, map, output);
      await shuffle.sync();
    }
    await writeWithSdk(shuffle, 0, [['a loser']]);
    for (const daemon of [cluster.workers[0]!, cluster.master]) await daemon.kill('SIGTERM');

    const { id } = shuffle.handle;
    const level = new ClassicLevel<string, Buffer>(join(cluster.directory, 'master'), {
      valueEncoding: 'buffer',
    });
    const stored = new Map(await level.iterator().all());
    await level.close();
    expect(decode('StateRecord', stored.get('0-state')!)).toMatchObject({ format: 1, id: id.slice(0, 16) });
    const winners = ['0000000000', '0000000001'].map(
      (index) => decode('Winner', stored.get(`5-winner/${id}/${index}`)!) as Watched['winners'][0],
    );

    const root = join(cluster.workerDirectories(0)[0]!, 'shoal-worker');
    expect(readdirSync(root).sort()).toEqual(['clean', 'lock', 'shuffles', 'store.json']);
    const identity = JSON.parse(readFileSync(join(root, 'store.json'), 'utf8')) as { store: string };
    expect(identity).toMatchObject({ format: 2, cluster: 'default' });
    const location = decode('LocationRecord', stored.get(`4-location/${id}/0000000000/0000000001`)!);
    expect(location).toMatchObject({ stores: [identity.store] });

    const names = readdirSync(join(root, 'shuffles', id));
    expect(names).toEqual([expect.stringMatching(/^000000-[0-9a-f]{8}\.segment$/)]);
    const blocks = readBlocks(readFileSync(join(root, 'shuffles', id, names[0]!)));
    expect(blocks.length).toBeGreaterThan(1);
    expect(blocks[0]!.summary.pages.length).toBeGreaterThan(1);
    for (const { map, attempt } of winners) {
      const batchesOf = (partition: number) =>
        blocks.flatMap((block) => batchesIn(block, partition)).filter((batch) => batch.attempt === attempt);
      const partitions = outputs[map]!.map((_, partition) => batchesOf(partition));
      expect(partitions.map(recordsOf)).toEqual(outputs[map]);
      const counted = batchesOf(MANIFEST_PARTITION).flatMap(
        ({ raw }) => (decode('Manifest', raw) as { batches: number[] }).batches,
      );
      expect(counted).toEqual(partitions.map(({ length }) => length).filter((length) => length > 0));
    }
  });
});
