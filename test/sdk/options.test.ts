import { codecs, connect, keyValue, openShuffle, planReads } from 'shoal';
import { toReadable, toReadableStream, toWritable, toWritableStream } from 'shoal';
import { startLocalCluster } from 'shoal/local';
import { expect, it } from 'vitest';
import { expectFailure, readTexts, sharedCluster, writeMap } from './fixture.ts';

const cluster = sharedCluster({ mode: 'inline', config: { 'rss.worker.flush.queue.capacity': 32 } });
const UTF8 = { key: codecs.utf8, value: codecs.utf8 };
const first = (read: AsyncIterable<unknown>): Promise<unknown> => read[Symbol.asyncIterator]().next();

/** Every public call that takes options, with the least that it needs. */
async function calls() {
  const app = await cluster.connect();
  const shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
  await writeMap(shuffle, 0, []);
  const pairs = keyValue(shuffle, UTF8);
  const combining = pairs.writer(0, { combine: String });
  const call = (run: (options: never) => unknown, least: object = {}) => ({ run, least });
  const table = {
    connect: call(connect, { master: cluster.address, name: 'test' }),
    openShuffle: call((options) => openShuffle(shuffle.handle, options)),
    startLocalCluster: call(startLocalCluster, { mode: 'inline', workers: 0 }),
    createShuffle: call((options) => app.createShuffle(options), { partitions: 1 }),
    shuffles: call((options) => app.shuffles(options)),
    'app.delete': call((options) => app.delete(options)),
    read: call((options) => first(shuffle.read(0, options))),
    seal: call((options) => shuffle.seal(options), { maps: 1 }),
    status: call((options) => shuffle.status(options)),
    sizes: call((options) => shuffle.sizes(options)),
    verify: call((options) => shuffle.verify(options)),
    sync: call((options) => shuffle.sync(options)),
    delete: call((options) => shuffle.delete(options)),
    drain: call((options) => shuffle.writer(0).drain(options)),
    commit: call((options) => shuffle.writer(0).commit(options)),
    planReads: call((options) => planReads([shuffle], options), { targetBytes: 1 }),
    keyValue: call((options) => keyValue(shuffle, options), UTF8),
    'pairs.writer': call((options) => pairs.writer(0, options)),
    'pairs.drain': call((options) => combining.drain(options)),
    'pairs.commit': call((options) => combining.commit(options)),
    'pairs.read': call((options) => first(pairs.read(0, options))),
    sorted: call((options) => first(pairs.sorted(0, options))),
    reduced: call((options) => first(pairs.reduced(0, String, options))),
    grouped: call((options) => first(pairs.grouped(0, options))),
  };
  return { table, app, shuffle, combining };
}

type Call = keyof Awaited<ReturnType<typeof calls>>['table'];

it('every call refuses options that are no object, an unknown name and a controller for a signal', async () => {
  const { table, app, combining } = await calls();
  for (const { run, least } of Object.values(table)) {
    for (const bad of [null, 5, 'text', [], new Map(), Promise.resolve({}), new AbortController().signal])
      await expectFailure(
        () => run(bad as never),
        'INVALID_ARGUMENT',
        /the options of \w+\(\) must be an object/,
      );
    await expectFailure(
      () => run({ ...least, unheardOf: 1 } as never),
      'INVALID_ARGUMENT',
      '"unheardOf" is unknown',
    );
    for (const signal of [new AbortController(), null, true])
      await expectFailure(() => run({ ...least, signal } as never), 'INVALID_ARGUMENT', 'signal');
  }
  expect(await app.shuffles()).toHaveLength(1);
  expect(combining.write('still', 'open')).toBe(true);
});

it.each<[Call, object, string]>([
  ['read', { map: 3 }, '"map" is unknown in the options of read(): did you mean "maps"?'],
  ['read', { timeout: 3 }, 'the choices are maps, follow, waitMs, borrow, signal'],
  ['read', { waitMs: '3000' }, 'waitMs must be a number, 0 or more, not a string'],
  ['read', { waitMs: null }, 'waitMs must be a number, 0 or more, not null'],
  ['read', { follow: 'false' }, 'follow must be a boolean'],
  ['read', { maps: 0 }, 'the span { from, to } of maps must be an object, not 0'],
  ['read', { maps: [0, 1] }, 'not an array'],
  ['read', { maps: { from: 0, to: 1, step: 2 } }, '"step" is unknown'],
  ['pairs.read', { memoryBytes: 4096 }, '"memoryBytes" is unknown'],
  ['sorted', { memorybytes: 4096 }, 'did you mean "memoryBytes"?'],
  ['sorted', { spillDirectory: 5 }, 'spillDirectory must be a string'],
  ['sorted', { spillDirectory: '' }, 'spillDirectory must not be empty'],
  ['sizes', { partitions: 0 }, 'did you mean "partition"?'],
  ['commit', { allowChange: 'false' }, 'allowChange must be a boolean'],
  ['pairs.writer', { combine: 'sum' }, 'combine must be a function'],
  ['pairs.writer', { partition: 3 }, 'partition must be a function, not 3'],
  ['keyValue', { value: null }, 'value must be a codec'],
  ['keyValue', { values: codecs.utf8 }, 'did you mean "value"?'],
  ['planReads', { whole: 0 }, 'whole must be an array'],
  ['createShuffle', { map: 2 }, 'did you mean "maps"?'],
  ['createShuffle', { tags: 'ssd' }, 'tags must be an array, not a string'],
  ['createShuffle', { origin: { callsite: 'a.js:1' } }, 'did you mean "callSite"?'],
  ['createShuffle', { origin: { stage: 3 } }, 'origin.stage must be a string, not 3'],
  ['connect', { origin: 'Spark' }, 'origin must be an object, not a string'],
  ['connect', { origin: { user: null } }, 'origin.user must be a string, not null'],
  ['connect', { ttl: 1000 }, 'did you mean "ttlMs"?'],
  ['connect', { master: 5 }, 'master must be a string, not 5'],
  ['connect', { master: null }, 'master must be a string, not null'],
  ['connect', { master: ' ' }, 'master must not be empty'],
  ['connect', { token: Buffer.from('a') }, 'token must be a string'],
  ['connect', { config: 'rss.rpc.timeout=1s' }, 'config must be an object of settings'],
  ['connect', { config: new Map([['rpc.timeout', '1s']]) }, 'not an instance of Map'],
  [
    'connect',
    { config: { rss: { 'rpc.timeout': '1s' } } },
    '"rss" in config must be a string, a number or a boolean',
  ],
  ['openShuffle', { config: { 'rss.rack': undefined } }, 'not undefined'],
  ['startLocalCluster', { worker: 1 }, 'did you mean "workers"?'],
  [
    'startLocalCluster',
    { workers: '2' },
    'workers must be a whole number from 0 to 256, not a value of type string',
  ],
  ['startLocalCluster', { config: null }, 'config must be an object of settings, not null'],
])('%s refuses %o', async (name, options, message) => {
  const { run, least } = (await calls()).table[name];
  await expectFailure(() => run({ ...least, ...options } as never), 'INVALID_ARGUMENT', message);
});

it('refuses an argument of the wrong kind', async () => {
  const { shuffle } = await calls();
  const { handle } = shuffle;
  const cases: [(...args: never[]) => unknown, unknown[], string][] = [
    [connect, [], 'the options of connect() must be an object, not undefined'],
    [openShuffle, [{ ...handle, master: 5 }], "not a shuffle's handle"],
    [openShuffle, [{ ...handle, tls: 'true' }], "not a shuffle's handle"],
    [openShuffle, [{ ...handle, credential: 5 }], "not a shuffle's handle"],
    [keyValue, [handle, UTF8], 'must be a Shuffle'],
    [keyValue, [Promise.resolve(shuffle), UTF8], 'not an instance of Promise'],
    [planReads, [shuffle, { targetBytes: 1 }], 'an array of shuffles'],
    [planReads, [[shuffle, null], { targetBytes: 1 }], 'shuffles[1] must be a Shuffle'],
    [shuffle.writer.bind(shuffle), [0, { combine: String }], 'takes no options'],
    [readTexts, [shuffle, null], 'of partitions must be an object, not null'],
    [readTexts, [shuffle, [0, 1]], 'of partitions must be an object, not an array'],
    [toWritable, [shuffle], 'must be a writer'],
    [toWritableStream, [undefined], 'must be a writer'],
    [toReadable, [shuffle], 'must be a read'],
    [toReadableStream, [null], 'must be a read'],
  ];
  for (const [call, args, message] of cases)
    await expectFailure(() => call(...(args as never[])), 'INVALID_ARGUMENT', message);
});

it('takes undefined for any option that may be left out', async () => {
  const { shuffle } = await calls();
  const options = { maps: undefined, follow: undefined, waitMs: undefined, signal: undefined };
  expect(await readTexts(shuffle, 0, options)).toEqual([]);
});
