import fc from 'fast-check';
import { expect, it } from 'vitest';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import { SHORT_READ } from '../../src/disk/disk.ts';
import { transfer } from '../../src/disk/system-disk.ts';

/** Past 4 GiB, where 32-bit arithmetic would wrap. */
const START = 2 ** 32 + 5;

/** A vectored call on `file`, which lies at START, that moves at most the next of `limits` bytes. */
function shortCalls(direction: 'read' | 'write', file: Uint8Array, limits: number[]) {
  let calls = 0;
  return (parts: Uint8Array[], position: number): Promise<number> => {
    const window = file.subarray(position - START).subarray(0, 1 + limits[calls++ % limits.length]!);
    let moved = 0;
    for (const part of parts) {
      const piece = window.subarray(moved, moved + part.length);
      if (direction === 'read') part.set(piece);
      else piece.set(part.subarray(0, piece.length));
      moved += piece.length;
    }
    return Promise.resolve(moved);
  };
}

it('writes and reads back every byte, however short the calls are', async () => {
  const parts = listOf(fc.uint8Array({ maxLength: 12 }), 8);
  const property = fc.asyncProperty(parts, listOf(below(30), 5, 1), async (sources, limits) => {
    const whole = Buffer.concat(sources);
    const file = Buffer.alloc(whole.length + 2, '#');
    await transfer('file', sources, START, shortCalls('write', file, limits));
    expect(file.toString('latin1')).toBe(`${whole.toString('latin1')}##`);
    const targets = sources.map(({ length }) => Buffer.alloc(length)).reverse();
    await transfer('file', targets, START, shortCalls('read', file, limits));
    expect(Buffer.concat(targets)).toEqual(whole);
  });
  await fc.assert(property, SEEDED);
});

it('names the file and the place where it ends too soon', async () => {
  const reading = transfer('file', [Buffer.alloc(10)], START, shortCalls('read', Buffer.alloc(7), [3]));
  await expect(reading).rejects.toMatchObject({
    code: SHORT_READ,
    message: `file ends before byte ${START + 7}`,
  });
});
