import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { readLineBlocks, type LineFile, type Piece } from '../../src/jobs/files/line-reader.ts';
import { planSort } from '../../src/jobs/sort/plan.ts';

let directory: string;
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'shoal-test-'));
});
afterEach(() => {
  rmSync(directory, { recursive: true });
});

// Text is Latin-1 throughout, where JavaScript's order of strings is the order of their bytes.
const bytesOf = (text: string): Buffer => Buffer.from(text, 'latin1');
const textOf = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 14 });

function fileOf(text: string, name = 'input'): LineFile {
  const path = join(directory, name);
  writeFileSync(path, bytesOf(text));
  return { name, path, sizeBytes: text.length };
}

async function readPieces(pieces: readonly Piece[], blockBytes: number, maxLineBytes = Infinity) {
  let text = '';
  for (const piece of pieces) {
    for await (const block of readLineBlocks(piece, { blockBytes, maxLineBytes }))
      text += block.toString('latin1');
  }
  return text;
}

describe('readLineBlocks', () => {
  it('gives every line once, wherever a file is cut', async () => {
    const step = fc.integer({ min: 1, max: 16 });
    await fc.assert(
      fc.asyncProperty(
        textOf('\n', '\r', 'a', 'bcdefgh'),
        step,
        step,
        async (text, pieceBytes, blockBytes) => {
          const file = fileOf(text);
          const pieces: Piece[] = [];
          for (let from = 0; from < text.length; from += pieceBytes) {
            pieces.push({ file, from, to: Math.min(from + pieceBytes, text.length) });
          }
          expect(await readPieces(pieces, blockBytes)).toBe(/[^\n]$/.test(text) ? `${text}\n` : text);
        },
      ),
      { seed: 1, numRuns: 200 },
    );
  });

  it('takes a line at the limit, and says where a longer one starts', async () => {
    const file = fileOf('12345678\n123456789\n');
    expect(await readPieces([{ file, from: 0, to: 9 }], 4, 8)).toBe('12345678\n');
    await expect(readPieces([{ file, from: 0, to: 19 }], 4, 8)).rejects.toThrow(
      /at byte 9 of input is longer/,
    );
  });

  it('fails when the file has shrunk', async () => {
    const file = { ...fileOf('a\n'), sizeBytes: 10 };
    await expect(readPieces([{ file, from: 0, to: 10 }], 4)).rejects.toThrow('input shrank');
  });
});

describe('planSort', () => {
  const { signal } = new AbortController();

  it('gives each process a split and a partition, and covers every file', async () => {
    const large = Array.from({ length: 500_000 }, (_, n) => `${n}\n`).join('');
    const files = [fileOf('first\n', 'a'), fileOf(large, 'b'), fileOf('last\n', 'c')];
    const plan = await planSort(files, { processes: 3, sortBytes: 2 ** 25 }, signal);
    expect([plan.processes, plan.splits.length, plan.bounds.length]).toEqual([3, 3, 2]);
    expect((await readPieces(plan.splits.flat(), 2 ** 16)) === `first\n${large}last\n`).toBe(true);
  });

  it('has no maps when there is no input', async () => {
    expect(await planSort([], { processes: 4, sortBytes: 2 ** 25 }, signal)).toEqual({
      splits: [],
      bounds: [],
      processes: 1,
    });
  });
});
