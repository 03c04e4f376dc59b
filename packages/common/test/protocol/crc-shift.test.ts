import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { restartCrc, shortCrc } from '#common/protocol/crc-shift';

test('a CRC moved to another starting value equals one computed from it', () => {
  const start = fc.integer({ min: 0, max: 2 ** 32 - 1 });
  const fill = fc.uint8Array({ minLength: 1 });
  const property = fc.property(fill, fc.nat(300_000), start, start, (pattern, length, from, to) => {
    const bytes = Buffer.alloc(length, pattern);
    expect(restartCrc(crc32(bytes, from), from, to, length)).toBe(crc32(bytes, to));
  });
  fc.assert(property, { seed: 1 });
});

test('the CRC of a few bytes equals that of zlib', () => {
  const property = fc.property(fc.uint8Array({ maxLength: 64 }), fc.nat(8), (bytes, from) => {
    expect(shortCrc(bytes, from, bytes.length)).toBe(crc32(bytes.subarray(from)));
  });
  fc.assert(property, { seed: 1 });
});
