import { runInNewContext } from 'node:vm';
import { pipeline } from 'node:stream/promises';
import fc from 'fast-check';
import { type Codec, codecs, hashPartition, keyValue, toReadable, toWritable, toWritableStream } from 'shoal';
import type { KeyValueWriterOptions } from 'shoal';
import { describe, expect, it } from 'vitest';
import { expectFailure, sharedCluster, writeMap } from './fixture.ts';

const cluster = sharedCluster({ mode: 'inline', config: { 'rss.worker.flush.queue.capacity': 32 } });
const ALL = { from: 0, to: 8 };
const all = (read: AsyncIterable<unknown>): Promise<unknown[]> => toReadable(read).toArray();
const add = (a: number, b: number): number => a + b;

async function pairsOf<K, V>(key: Codec<K>, value: Codec<V> | undefined) {
  return keyValue(await cluster.createShuffle({ maps: 1, partitions: ALL.to }), { key, value });
}

async function written<K, V>(
  key: Codec<K>,
  value: Codec<V>,
  entries: [K, V][],
  options?: KeyValueWriterOptions<K, V>,
) {
  const pairs = await pairsOf(key, value);
  await pipeline(entries, toWritable(pairs.writer(0, { partition: () => 0, ...options })));
  return pairs;
}

describe('the json codec', () => {
  class Point {
    x = 1;
  }
  class Row extends Array<number> {}
  const cycle: unknown[] = [];
  cycle.push({ cycle });

  it.each<[string, unknown]>([
    ['NaN at .mean', { mean: NaN }],
    ['-Infinity at [0]', [-Infinity]],
    ['an instance of Set', new Set([1])],
    ['an instance of Map at .a[1].b', { a: [0, { b: new Map([[1, 2]]) }] }],
    ['undefined at .a', { a: undefined }],
    ['undefined at [0]', [undefined]],
    ['a hole at [0]', new Array(2)],
    ['an array with the field', /a/.exec('a')],
    ['an instance of Date', new Date(0)],
    ['a bigint at .n', { n: 1n }],
    ['an instance of Point', new Point()],
    ['an instance of Row', Row.of(1)],
    ['an instance of Buffer', Buffer.from('a')],
    ['an instance of Float64Array', new Float64Array(1)],
    ['an instance of Number', new Number(1)],
    ['an instance of Error', new Error('lost')],
    ['an instance of Promise', Promise.resolve(1)],
    ['an object with toJSON()', { toJSON: () => 1 }],
    ['an object with toJSON()', Object.defineProperty({}, 'toJSON', { value: () => 1 })],
    ['an object that inherits', Object.create({ inherited: 1 })],
    ['a function at .f', { f: add }],
    ['a symbol at [0]', [Symbol('s')]],
    ['a field named by Symbol(s)', { [Symbol('s')]: 1 }],
    ['a value that contains itself', cycle],
  ])('refuses %s, as a key or a value, and spoils nothing', async (what, bad) => {
    const pairs = await pairsOf<unknown, unknown>(codecs.json, codecs.json);
    const [plain, combining] = [pairs.writer(0), pairs.writer(0, { combine: (_, b) => b })];
    for (const writer of [plain, combining]) {
      writer.write('key', 'good');
      await expectFailure(() => writer.write('key', bad), 'INVALID_ARGUMENT', `cannot take ${what}`);
      await expectFailure(() => writer.write(bad, 1), 'INVALID_ARGUMENT', `cannot take ${what}`);
    }
    await combining.commit();
    expect(await all(pairs.read(ALL))).toEqual([['key', 'good']]);
  });

  it('gives back -0, half a surrogate pair, the order of fields and a field named __proto__', async () => {
    const values = [
      -0,
      { z: [-0, '"'], a: 0 },
      { '\ud800': '\udc00' },
      JSON.parse('{"__proto__":{"a":1},"toJSON":2}'),
    ];
    const pairs = await written(
      codecs.utf8,
      codecs.json,
      values.map((value): [string, unknown] => ['', value]),
    );
    const read = ((await all(pairs.read(0))) as [string, object][]).map(([, value]) => value);
    expect(read).toEqual(values);
    expect(read.map(Object.keys)).toEqual(values.map(Object.keys));
  });

  it('takes objects with no prototype, and those of another realm', () => {
    for (const value of [
      Object.assign(Object.create(null), { a: [1] }),
      runInNewContext('({ a: [1] })'),
    ] as unknown[])
      expect(codecs.json.decode(codecs.json.encode(value))).toStrictEqual({ a: [1] });
  });

  it('gives back or refuses anything at all', () => {
    const kinds = { withBigInt: true, withDate: true, withMap: true, withSet: true, withSparseArray: true };
    const anything = fc.anything({
      ...kinds,
      withBoxedValues: true,
      withTypedArray: true,
      stringUnit: 'binary',
    });
    const json = fc.jsonValue();
    fc.assert(
      fc.property(json, (value) => void expect(codecs.json.decode(codecs.json.encode(value))).toEqual(value)),
    );
    fc.assert(
      fc.property(anything, (value) => {
        let bytes;
        try {
          bytes = codecs.json.encode(value);
        } catch (error) {
          expect(error).toMatchObject({ code: 'INVALID_ARGUMENT' });
          return;
        }
        expect(codecs.json.decode(bytes)).toStrictEqual(value);
      }),
      { numRuns: 2000 },
    );
  });

  it.each<[string, KeyValueWriterOptions<unknown, number>]>([
    ['by default', { partition: undefined }],
    ['in a combiner', { partition: undefined, combine: add }],
    ["for a caller's partitioner", { partition: (key) => hashPartition(JSON.stringify(key), ALL.to) }],
  ])('makes one key of those that differ only in the order of fields, %s', async (_, options) => {
    const keys = Array.from({ length: 20 }, (_, id): unknown[] => [
      { id, at: [{ x: 0, y: 2, ['__proto__']: id }] },
      { at: [{ ['__proto__']: id, y: 2, x: -0 }], id },
    ]);
    const pairs = await written(
      codecs.json,
      codecs.json,
      keys.flat().map((key): [unknown, number] => [key, 1]),
      options,
    );
    const sums = [];
    for (let partition = 0; partition < ALL.to; partition++)
      sums.push(...(await all(pairs.reduced(partition, add))));
    expect(new Set(sums)).toEqual(new Set(keys.map(([key]) => [key, 2])));
  });
});

it('refuses to read bytes as text or JSON that they are not', async () => {
  const shuffle = await cluster.createShuffle({ maps: 1, partitions: 1 });
  await writeMap(shuffle, 0, [[0, Uint8Array.of(0xff)]]);
  for (const key of [codecs.utf8, codecs.json])
    await expectFailure(() => all(keyValue(shuffle, { key }).read(0)), 'INVALID_ARGUMENT', 'some other way');
});

describe("a caller's codec", () => {
  const TWO: [string, Uint8Array][] = [
    ['a', Uint8Array.of(1, 2)],
    ['b', Uint8Array.of(3, 4)],
  ];
  const decoding = (decode: (bytes: Uint8Array) => unknown) =>
    written<string, unknown>(codecs.utf8, { ...codecs.bytes, decode }, TWO);

  it.each<[string, () => unknown]>([
    ['not a string', () => 'text'],
    ['not an instance of Float64Array', () => Float64Array.of(1.5)],
    ['not an instance of ArrayBuffer', () => new ArrayBuffer(1)],
    ['not an array', () => [300]],
    ['not undefined', () => undefined],
    ['must not be async', () => Promise.reject(new Error('late'))],
  ])('must encode to bytes: %s', async (message, encode) => {
    const bad = { encode, decode: String } as Codec<string>;
    for (const [role, pairs] of [
      ['key', await pairsOf(bad, codecs.utf8)],
      ['value', await pairsOf(codecs.utf8, bad)],
    ] as const) {
      for (const options of [{}, { partition: () => 0, combine: String }]) {
        const cause = new RegExp(`the ${role} codec's encode.*${message}`);
        await expectFailure(() => pairs.writer(0, options).write('k', 'v'), 'INVALID_ARGUMENT', cause);
      }
    }
  });

  const [scratch, row] = [new Uint8Array(2), { first: 0 }];
  it.each<[string, (bytes: Uint8Array) => unknown]>([
    ['must not be async', (bytes) => Promise.resolve(bytes)],
    ['overwrote the object', (bytes) => Object.assign(row, { first: bytes[0] })],
    ['overwrote the object', (bytes) => (scratch.set(bytes), scratch.subarray(0, bytes.length))],
    ['returned a view of other records', (bytes) => new Uint16Array(bytes.buffer, 0, 1)],
  ])('must decode to a value that lasts: %s', async (message, decode) => {
    const pairs = await decoding(decode);
    await expectFailure(() => all(pairs.read(0)), 'INVALID_ARGUMENT', `decode() ${message}`);
  });

  it('may decode to a constant, and use `this`', async () => {
    const codec = {
      constant: { kind: 'only' },
      encode: () => new Uint8Array(0),
      decode(): unknown {
        return this.constant;
      },
    };
    const pairs = await written<string, unknown>(codecs.utf8, codec, TWO);
    expect(await all(pairs.read(0))).toEqual([
      ['a', codec.constant],
      ['b', codec.constant],
    ]);
  });

  it('may work in place, on keys and on values that are combined', async () => {
    const flip = (bytes: Uint8Array): Uint8Array => bytes.reverse();
    const codec = { encode: flip, decode: flip };
    const sum = (a: Uint8Array, b: Uint8Array): Uint8Array => ((a[0]! += b[0]!), a);
    const entries = () =>
      Array.from({ length: 5 }, (): [Uint8Array, Uint8Array] => [Uint8Array.of(1, 2), Uint8Array.of(10, 0)]);
    for (const options of [{}, { combine: sum }]) {
      const pairs = await written(codec, codec, entries(), options);
      expect(await all(pairs.reduced(0, sum))).toEqual([[Uint8Array.of(1, 2), Uint8Array.of(50, 0)]]);
      expect(await all(pairs.grouped(0))).toHaveLength(1);
    }
  });
});

describe('combine and reduce', () => {
  interface Total {
    n: number;
  }
  const reused = { n: 0 };
  const ENTRIES = ['a', 'a', 'a', 'b', 'b'].map((key): [string, Total] => [key, { n: 1 }]);
  // It takes anything, so only the fold's own check can refuse.
  const lenient: Codec<Total> = {
    ...codecs.json,
    encode: (value?: Total) => Buffer.from(JSON.stringify(value ?? null)),
  };

  it.each<[string, (a: Total, b: Total) => unknown]>([
    ['must not be async', (a, b) => Promise.resolve({ n: a.n + b.n })],
    ['must return the merged value', (a, b) => void (a.n += b.n)],
    ['overwrote the object', (a, b) => Object.assign(reused, { n: a.n + b.n })],
  ])('are refused with "%s"', async (message, bad) => {
    const fold = bad as (a: Total, b: Total) => Total;
    await expectFailure(
      () => written(codecs.utf8, lenient, ENTRIES, { combine: fold }),
      'INVALID_ARGUMENT',
      `combine ${message}`,
    );
    const pairs = await written(codecs.utf8, lenient, ENTRIES);
    await expectFailure(() => all(pairs.reduced(0, fold)), 'INVALID_ARGUMENT', `reduce ${message}`);
  });

  it('may return a new object, or either argument', async () => {
    const folds = [(a: Total, b: Total) => ({ n: a.n + b.n }), (a: Total, b: Total) => ((b.n += a.n), b)];
    for (const fold of folds) {
      for (const options of [{}, { combine: fold }]) {
        const pairs = await written(codecs.utf8, lenient, ENTRIES, options);
        expect(await all(pairs.reduced(0, fold))).toEqual([
          ['a', { n: 3 }],
          ['b', { n: 2 }],
        ]);
      }
    }
  });

  it('cannot commit a value that a failed merge has half changed', async () => {
    const combine = (a: Total): Total => {
      a.n = 99;
      throw new Error('bad merge');
    };
    const writer = (await pairsOf(codecs.utf8, lenient)).writer(0, { combine });
    writer.write('a', { n: 1 });
    expect(() => writer.write('a', { n: 1 })).toThrow('bad merge');
    await expectFailure(() => writer.commit(), 'CLOSED', 'aborted');
  });

  it('do not swallow a value that has no codec', async () => {
    const writer = (await pairsOf<string, unknown>(codecs.utf8, undefined)).writer(0, { combine: (a) => a });
    writer.write('a', undefined);
    await expectFailure(() => writer.write('a', 1), 'INVALID_ARGUMENT', 'no codec for values');
  });
});

it.each([['ab'], [['a', 'b', 'c']], [{ key: 'a' }]])(
  'refuses %j as an item of a stream of pairs',
  async (item) => {
    const pairs = await pairsOf(codecs.utf8, codecs.utf8);
    for (const sink of [toWritable(pairs.writer(0)), toWritableStream(pairs.writer(0))])
      await expectFailure(
        () => pipeline([item], sink as NodeJS.WritableStream),
        'INVALID_ARGUMENT',
        'an array of two',
      );
  },
);
