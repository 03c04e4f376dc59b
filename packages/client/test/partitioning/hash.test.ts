import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { hashPartition } from '../../src/partitioning/hash.ts';

const WHOLE_HASH = 2 ** 32;

describe('hashPartition', () => {
  it.each([
    ['', 0],
    ['hello', 0x248bfa47],
    ['foo', 0xf6a5c420],
    ['The quick brown fox jumps over the lazy dog', 0x2e4ff723],
    [Uint8Array.of(0xff, 0xff, 0xff, 0xff), 0x76293b50],
    [Uint8Array.of(0x21, 0x43, 0x65, 0x87), 0xf55b516b],
    [Uint8Array.of(0x21, 0x43, 0x65), 0x7e4a8634],
    [Uint8Array.of(0x21, 0x43), 0xa0f7b07a],
    [Uint8Array.of(0x21), 0x72661cf4],
  ])('is the unsigned MurmurHash3 of %j', (key, hash) => {
    expect(hashPartition(key, WHOLE_HASH)).toBe(hash);
    expect(hashPartition(key, 200)).toBe(hash % 200);
  });

  it('hashes a string of any length as its UTF-8', () => {
    const strings = fc.string({ unit: 'binary', maxLength: 300, size: 'max' });
    fc.assert(
      fc.property(strings, (key) => {
        expect(hashPartition(key, WHOLE_HASH)).toBe(hashPartition(Buffer.from(key), WHOLE_HASH));
      }),
      { seed: 1, examples: [['€'.repeat(128)], ['€'.repeat(129)], ['lone \ud800 surrogate']] },
    );
  });

  it('hashes only the bytes of a view', () => {
    expect(hashPartition(Buffer.from('[hello]').subarray(1, 6), WHOLE_HASH)).toBe(0x248bfa47);
  });

  it.each([0, -1, 1.5, NaN, Infinity, '8', undefined])('refuses %s partitions', (partitions) => {
    expect(() => hashPartition('key', partitions as number)).toThrow(/partitions must be a whole number/);
  });

  it.each([7, null, undefined, new Uint16Array(2)])('refuses the key %s', (key) => {
    expect(() => hashPartition(key as never, 8)).toThrow(
      expect.objectContaining({ code: 'INVALID_ARGUMENT' }),
    );
  });
});
