import { readdirSync, readlinkSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { ReadableStream } from 'node:stream/web';
import { codecs, keyValue, toReadable, toReadableStream, toWritable, toWritableStream } from 'shoal';
import { expect, it } from 'vitest';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { expectFailure, readTexts, sharedCluster, writeMap } from './fixture.ts';

const cluster = sharedCluster({ mode: 'inline', config: { 'rss.worker.flush.queue.capacity': 32 } });

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

async function pairsOf<V>(maps: [string, V][][], partitions = 1) {
  const shuffle = await cluster.createShuffle({ maps: maps.length, partitions });
  const pairs = keyValue<string, V>(shuffle, { key: codecs.utf8, value: codecs.json });
  for (const [map, entries] of maps.entries()) await pipeline(entries, toWritable(pairs.writer(map)));
  return pairs;
}

/** This process's open files in a folder, which have no names there. */
function openFilesIn(folder: string): number {
  const targetOf = (fd: string): string => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`);
    } catch {
      return '';
    }
  };
  return readdirSync('/proc/self/fd').filter((fd) => targetOf(fd).startsWith(folder)).length;
}

it('gives back keys and values as they were, and refuses what a codec would change', async () => {
  const entries: [string, unknown][] = [
    ['', null],
    ['\uFEFFbom', { a: [1] }],
    ['\0', ''],
    ['🐟'.repeat(100), '\ud800'],
  ];
  const pairs = await pairsOf([entries]);
  expect(await all(pairs.read(0))).toEqual(entries);
  const writer = pairs.writer(0);
  for (const [key, value] of [
    ['\ud800', 1],
    [7, 1],
    ['k', undefined],
    ['k', NaN],
  ])
    await expectFailure(() => writer.write(key as string, value), 'INVALID_ARGUMENT', 'codec cannot take');

  const raw = await cluster.createShuffle({ maps: 1, partitions: 1 });
  await writeMap(raw, 0, [[0, 'plain text']]);
  await expectFailure(
    () => all(keyValue(raw, { key: codecs.utf8, value: codecs.utf8 }).sorted(0)),
    'INVALID_ARGUMENT',
    'some other way',
  );
  expect(await all(keyValue(raw, { key: codecs.utf8 }).read(0))).toEqual([['plain text', undefined]]);
});

it('takes a codec that reuses its buffer, and a partitioner', async () => {
  const scratch = Buffer.alloc(4);
  const u32 = {
    encode: (value: number) => (scratch.writeUInt32BE(value), scratch),
    decode: (bytes: Uint8Array) => Buffer.from(bytes).readUInt32BE(),
  };
  const pairs = keyValue(await cluster.createShuffle({ maps: 1, partitions: 2 }), { key: u32, value: u32 });
  const writer = pairs.writer(0, { partition: (key) => key % 2 });
  for (const key of [301, 4, 21, 3]) writer.write(key, key * 2);
  await writer.commit();
  expect(await all(pairs.sorted(1))).toEqual([
    [3, 6],
    [21, 42],
    [301, 602],
  ]);
});

it('combines within its budget, also values that grow or that the caller reuses', async () => {
  const shuffle = await cluster.createShuffle({ maps: 1, partitions: 3 });
  const lists = keyValue<string, number[]>(shuffle, { key: codecs.utf8, value: codecs.json });
  const combine = (a: number[], b: number[]): number[] => (a.push(...b), a);
  const writer = lists.writer(0, { combine, memoryBytes: 8192 });
  const reused = [0];
  for (let index = 0; index < 10_000; index++) {
    reused[0] = index;
    if (!writer.write(`k${index % 5}`, reused)) await writer.drain();
  }
  await writer.commit();
  const span = { from: 0, to: 3 };
  const { length } = await all(lists.read(span));
  expect([length > 5, length < 100]).toEqual([true, true]);
  const expected = [0, 1, 2, 3, 4].map((key) => [
    `k${key}`,
    Array.from({ length: 2000 }, (_, at) => at * 5 + key),
  ]);
  expect(await all(lists.reduced(span, combine))).toEqual(expected);

  const careless = lists.writer(0, { combine, memoryBytes: 8192 });
  await expectFailure(
    () => Array.from({ length: 1000 }, (_, key) => careless.write(String(key), [])),
    'LIMIT_EXCEEDED',
    'drain()',
  );
});

it('streams a group that is larger than memory, and skips those that are not read', async () => {
  const spillDirectory = temporaryFolder();
  const hot = Array.from({ length: 20_000 }, (_, index): [string, number] => ['hot', index]);
  const pairs = await pairsOf([[['zoo', 0], ...hot, ['a', 1], ['a', 2], ['idle', 0]]]);
  const seen: Record<string, number[]> = {};
  let stale: AsyncIterable<number> | undefined;
  for await (const [key, values] of pairs.grouped(0, { memoryBytes: 4096, spillDirectory })) {
    expect([openFilesIn(spillDirectory), readdirSync(spillDirectory)]).toEqual([1, []]);
    if (key === 'idle') stale = values;
    else seen[key] = await all(values);
  }
  expect(Object.entries(seen)).toEqual([
    ['a', [1, 2]],
    ['hot', hot.map(([, value]) => value)],
    ['zoo', [0]],
  ]);
  await expectFailure(() => all(stale!), 'CLOSED', 'before the next key');
  expect(openFilesIn(spillDirectory)).toBe(0);
});

it('closes its spill file when a read is left, fails or is aborted', async () => {
  const spillDirectory = temporaryFolder();
  const pairs = await pairsOf([
    Array.from({ length: 5000 }, (_, index): [string, number] => [String(index % 2000), index]),
  ]);
  const options = { memoryBytes: 16_384, spillDirectory };
  for (const read of [pairs.sorted(0, options), pairs.grouped(0, options)]) {
    for await (const [key] of read) if (key > '1') break;
    expect(openFilesIn(spillDirectory)).toBe(0);
  }
  await expect(all(pairs.reduced(0, () => expect.fail('bad fold'), options))).rejects.toThrow('bad fold');
  const stop = new AbortController();
  const aborted = async (): Promise<void> => {
    for await (const entry of pairs.sorted(0, { ...options, signal: stop.signal })) stop.abort(entry);
  };
  await expectFailure(aborted, 'ABORTED');
  expect(openFilesIn(spillDirectory)).toBe(0);
  await expectFailure(
    () => all(pairs.sorted(0, { ...options, spillDirectory: '/absent' })),
    'INVALID_CONFIG',
    'cannot spill to /absent',
  );
});

it('works in pipelines of Node and web streams, and commits only what ended well', async () => {
  const shuffle = await cluster.createShuffle({ maps: 2, partitions: 1 }, { 'rss.push.memory': '1m' });
  const text = 'x'.repeat(10_000);
  function* rows(fails: boolean): Generator<[number, Uint8Array]> {
    for (let index = 0; index < 500; index++) yield [0, Buffer.from(text)];
    if (fails) throw new Error('the source failed');
  }
  await expect(pipeline(rows(true), toWritable(shuffle.writer(0)))).rejects.toThrow('the source failed');
  await expect(ReadableStream.from(rows(true)).pipeTo(toWritableStream(shuffle.writer(1)))).rejects.toThrow(
    'the source failed',
  );
  await expectFailure(
    () => pipeline([[9, Buffer.alloc(1)]], toWritable(shuffle.writer(0))),
    'INVALID_ARGUMENT',
  );
  expect((await shuffle.status()).pending).toEqual([0, 1]);

  await pipeline(rows(false), toWritable(shuffle.writer(0)));
  await pipeline(ReadableStream.from(rows(false)), toWritableStream(shuffle.writer(1)));
  expect(await readTexts(shuffle)).toHaveLength(1000);
  const keys = keyValue(shuffle, { key: codecs.utf8 });
  for (const stream of [toReadable(keys.sorted(0)), toReadableStream(keys.read(0))])
    expect(await pipeline(stream, (entries: AsyncIterable<unknown>) => all(entries))).toEqual(
      Array(1000).fill([text, undefined]),
    );
});
