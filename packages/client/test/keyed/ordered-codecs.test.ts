import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { SEEDED } from '../../../../test/support/property.ts';
import { type Codec, codecs, type OrderedKey } from '../../src/index.ts';

type Compare<T> = (a: T, b: T) => number;

const natural = <T>(a: T, b: T): number => Number(a > b) - Number(a < b);
const byNumber: Compare<number> = (a, b) => natural(Number.isNaN(a), Number.isNaN(b)) || natural(a, b);
const byItems =
  <T>(compare: Compare<T>): Compare<readonly T[]> =>
  (a, b) =>
    a
      .slice(0, b.length)
      .map((item, index) => compare(item, b[index]!))
      .find(Boolean) ?? natural(a.length, b.length);
const byBytes: Compare<Uint8Array> = (a, b) => byItems(natural)([...a], [...b]);
const codePoints = (text: string): number[] => Array.from(text, (one) => one.codePointAt(0)!);
const byText: Compare<string> = (a, b) => byItems(natural)(codePoints(a), codePoints(b));

function rankOf(key: OrderedKey): number {
  const kind = typeof key;
  const kinds = [key === null, kind === 'boolean', kind === 'number', kind === 'bigint', key instanceof Date];
  return [...kinds, kind === 'string', key instanceof Uint8Array, true].indexOf(true);
}

function byKey(a: OrderedKey, b: OrderedKey): number {
  if (rankOf(a) !== rankOf(b)) return natural(rankOf(a), rankOf(b));
  if (typeof a === 'number') return byNumber(a, b as number);
  if (typeof a === 'string') return byText(a, b as string);
  if (a instanceof Uint8Array) return byBytes(a, b as Uint8Array);
  return Array.isArray(a) ? byItems(byKey)(a, b as OrderedKey[]) : natural(a, b);
}

// Few and awkward units make keys that are equal, or that start one another.
const edges = [0, -0, NaN, Infinity, -Infinity, Number.MIN_VALUE, -Number.MIN_VALUE, 9, 10, -0.5];
const numbers = fc.oneof(fc.double(), fc.integer(), fc.constantFrom(...edges));
const bigints = fc.oneof(fc.bigInt(-300n, 300n), fc.bigInt(), fc.bigInt(-(2n ** 4000n), 2n ** 4000n));
const dates = fc.date({ noInvalidDate: true });
const texts = fc.string({ unit: fc.constantFrom('\0', '\x01', '\x02', 'a', '\uffff', '😀'), maxLength: 3 });
const bytes = fc
  .array(fc.constantFrom(0, 1, 2, 254, 255), { maxLength: 3 })
  .map((one) => Uint8Array.from(one));
const { key: keys } = fc.letrec<{ key: OrderedKey }>((tie) => ({
  key: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(fc.constant(null), fc.boolean(), numbers, bigints, dates, texts, bytes),
    fc.array(tie('key'), { maxLength: 3 }),
  ),
}));

function checkCodec<T>(codec: Codec<T>, values: fc.Arbitrary<T>, compare: Compare<T>): void {
  const property = fc.property(fc.array(values, { minLength: 8, maxLength: 8 }), (some) => {
    const encoded = some.map((value) => Uint8Array.from(codec.encode(value)));
    const orders = encoded.map((a) => encoded.map((b) => Buffer.compare(a, b)));
    expect(orders).toEqual(some.map((a) => some.map((b) => compare(a, b))));
    expect(encoded.map((one) => codec.decode(one))).toEqual(some.map(withoutNegativeZero));
  });
  fc.assert(property, { ...SEEDED, numRuns: 200 });
}

function withoutNegativeZero(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNegativeZero);
  return value === 0 ? 0 : value;
}

describe('bytes are in the order of their values, and read back', () => {
  it('for numbers', () => checkCodec(codecs.number, numbers, byNumber));
  it('for bigints', () => checkCodec(codecs.bigint, bigints, natural));
  it('for dates', () => checkCodec(codecs.date, dates, natural));
  it('for keys of any kind', () => checkCodec(codecs.ordered, keys, byKey));
  it('in descending order', () =>
    checkCodec(codecs.descending(codecs.bytes), bytes, (a, b) => byBytes(b, a)));
  it('for tuples, nested and partly descending', () =>
    checkCodec(
      codecs.tuple(codecs.utf8, codecs.descending(codecs.tuple(codecs.bytes, codecs.number)), codecs.bigint),
      fc.tuple(texts, fc.tuple(bytes, numbers), bigints),
      (a, b) =>
        byText(a[0], b[0]) || byBytes(b[1][0], a[1][0]) || byNumber(b[1][1], a[1][1]) || natural(a[2], b[2]),
    ));
});

const hex = (encoded: Uint8Array): string => Buffer.from(encoded).toString('hex');

it('writes the bytes that the manual gives', () => {
  expect(hex(codecs.number.encode(1))).toBe('bff0000000000000');
  expect(hex(codecs.number.encode(-1))).toBe('400fffffffffffff');
  expect(hex(codecs.bigint.encode(256n))).toBe('800000020100');
  expect(hex(codecs.ordered.encode(['a\0', null]))).toBe('0a0861010100' + '0200');
  expect(hex(codecs.descending(codecs.utf8).encode('a'))).toBe('9eff');
});

it('gives every NaN one key, and equal JSON in a tuple too', () => {
  const otherNaN = Buffer.from('fff8000000000001', 'hex').readDoubleBE();
  expect(hex(codecs.number.encode(otherNaN))).toBe(hex(codecs.number.encode(NaN)));
  const codec = codecs.tuple(codecs.json);
  expect(hex(codec.encode([{ a: 1, b: -0 }]))).toBe(hex(codec.encode([{ b: 0, a: 1 }])));
});

it.each<[Codec<never>, unknown, string]>([
  [codecs.number, '1', 'the number codec cannot take a string'],
  [codecs.bigint, 1, 'the bigint codec cannot take 1'],
  [codecs.date, new Date('soon'), 'an invalid Date'],
  [codecs.tuple(codecs.utf8), ['a', 'b'], 'an array of length 2'],
  [codecs.ordered, [undefined], 'cannot take undefined'],
  [codecs.ordered, {}, 'cannot take an object'],
] as never)('refuses what it cannot keep (%#)', (codec, value, message) => {
  expect(() => codec.encode(value as never)).toThrow(message);
});

it('refuses the bytes of another codec', () => {
  for (const codec of [codecs.number, codecs.bigint, codecs.date, codecs.ordered, codecs.tuple(codecs.utf8)])
    expect(() => codec.decode(Buffer.from('text!'))).toThrow('written some other way');
});
