// The conformance suite: the same job code at every distance.
import { randomBytes } from 'node:crypto';
import { readdirSync, readlinkSync } from 'node:fs';
import { codecs, connect, keyValue, openShuffle, planReads, type Shuffle, type ShuffleOptions } from 'shoal';
import { startLocalCluster } from 'shoal/local';
import { describe, expect, it } from 'vitest';
import { ROOT, run } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import {
  closedAfterTest,
  expectFailure,
  expectRows,
  readTexts,
  type Row,
  sharedCluster,
  writeMap,
} from './fixture.ts';

const DISTANCES = [
  { name: 'same thread', mode: 'inline' },
  { name: 'same process', mode: 'threads' },
  { name: 'same host', locality: 'node' },
  { name: 'same rack', locality: 'rack' },
  { name: 'anywhere' },
] as { name: string; mode?: 'inline' | 'threads'; locality?: ShuffleOptions['locality'] }[];

describe.each(DISTANCES)('$name', ({ mode, locality }) => {
  const cluster = sharedCluster({
    mode,
    config: { 'rss.worker.flush.queue.capacity': 16, 'rss.worker.rack': 'r1' },
  });
  const create = async (shape: ShuffleOptions): Promise<Shuffle> =>
    (await cluster.connect()).createShuffle({ ...shape, locality });

  it('carries four times the pool, and records of every size', async () => {
    const shuffle = await create({ maps: 4, partitions: 30 });
    const sizes = [0, 1, 127, 128, 70_000, 1_000_000, ...Array<number>(1000).fill(3000)];
    const maps = Array.from({ length: 4 }, () =>
      sizes.map((size, index): Row => [index % 30, randomBytes(size)]),
    );
    await Promise.all(maps.map((rows, map) => writeMap(shuffle, map, rows)));
    await expectRows(closedAfterTest(await openShuffle(structuredClone(shuffle.handle))), maps);
    expect(await shuffle.verify()).toEqual([]);
    await shuffle.sync();
  });

  it('gives only the winner of each map', async () => {
    const shuffle = await create({ maps: 1, partitions: 1 });
    const abandoned = shuffle.writer(0);
    abandoned.write(0, randomBytes(200_000));
    await abandoned.abort();
    expect(await writeMap(shuffle, 0, [[0, 'first']])).toEqual({ won: true });
    expect(await writeMap(shuffle, 0, [[0, 'second']])).toEqual({ won: false });
    expect(await readTexts(shuffle)).toEqual(['first']);
  });

  it('follows maps as they commit, until the shuffle is sealed', async () => {
    const shuffle = await create({ partitions: 2 });
    const batches = shuffle.read(1, { follow: true })[Symbol.asyncIterator]();
    for (const map of [2, 0, 1]) {
      const next = batches.next();
      await writeMap(shuffle, map, [[1, 'x']]);
      expect(await next).toMatchObject({ value: { map, partition: 1, length: 1 } });
    }
    const end = batches.next();
    await shuffle.seal({ maps: 3 });
    expect(await end).toMatchObject({ done: true });
  });

  it('combines, plans and reduces by key', async () => {
    const shuffle = await create({ maps: 2, partitions: 4 });
    const counts = keyValue<string, number>(shuffle, { key: codecs.utf8, value: codecs.json });
    const add = (a: number, b: number): number => a + b;
    for (const map of [0, 1]) {
      const writer = counts.writer(map, { combine: add });
      for (const word of 'b a c a'.split(' ')) writer.write(word, 1);
      await writer.commit();
    }
    const [only, ...others] = await planReads([shuffle], { targetBytes: 1000 });
    const totals = [];
    for await (const entry of counts.reduced(only!.partitions, add)) totals.push(entry.join());
    expect([totals, others]).toEqual([['a,4', 'b,2', 'c,2'], []]);
  });

  it('fails with typed errors', async () => {
    const shuffle = await create({ maps: 1, partitions: 1 });
    await expectFailure(() => readTexts(shuffle, 0, { waitMs: 20 }), 'MAPS_PENDING');
    await expectFailure(() => readTexts(shuffle, 0, { signal: AbortSignal.timeout(20) }), 'ABORTED');
    await expectFailure(() => shuffle.seal({ maps: 2 }), 'CONFLICT');
    await shuffle.delete();
    await expectFailure(() => openShuffle(shuffle.handle), 'NOT_FOUND');
  });
});

it('opens no socket for an inline cluster, whose address is no use once it has stopped', async () => {
  const sockets = (): string[] =>
    readdirSync('/proc/self/fd', { withFileTypes: true })
      .flatMap(({ name }) => {
        try {
          return readlinkSync(`/proc/self/fd/${name}`);
        } catch {
          return [];
        }
      })
      .filter((target) => target.startsWith('socket:'));
  const before = sockets();
  await using cluster = await startLocalCluster({ mode: 'inline' });
  await using app = await connect({ master: cluster.address, name: 'inline' });
  const shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
  await writeMap(shuffle, 0, [[0, 'near']]);
  expect(await readTexts(shuffle)).toEqual(['near']);
  expect(sockets().filter((socket) => !before.includes(socket))).toEqual([]);

  await cluster.stop();
  await expectFailure(() => shuffle.status(), 'CLOSED', 'stopped');
  await app.close();
  await expectFailure(() => openShuffle(shuffle.handle), 'INVALID_ARGUMENT', 'inline cluster');
  await expectFailure(
    () => startLocalCluster({ mode: 'inline', config: { 'rss.pushserver.port': 1 } }),
    'INVALID_CONFIG',
  );
});

it.each(['inline', 'threads'])(
  'lets a process end after it stops a cluster of mode %s, and leaves no file',
  async (mode) => {
    const folder = temporaryFolder();
    const script = `
    import { connect } from 'shoal';
    import { startLocalCluster } from 'shoal/local';
    const cluster = await startLocalCluster({ mode: '${mode}' });
    const app = await connect({ master: cluster.address, name: 'brief' });
    const shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
    console.log(await shuffle.writer(0).commit());
    await app.close();
    await cluster.stop();`;
    const outcome = await run(process.execPath, ['--input-type=module', '--eval', script], {
      cwd: ROOT,
      env: { TMPDIR: folder },
    });
    expect([outcome, readdirSync(folder)]).toEqual([{ code: 0, stdout: '{ won: true }\n', stderr: '' }, []]);
  },
);
