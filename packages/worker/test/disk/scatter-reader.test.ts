import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Worker } from 'node:worker_threads';
import { expect, it, vi } from 'vitest';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';
import type * as Source from '../../src/disk/scatter-reader.ts';

// Its thread runs compiled code.
const { ScatterReader } = (await import(
  new URL('../../../../dist/packages/worker/src/disk/scatter-reader.js', import.meta.url).href
)) as typeof Source;

/** Reads the first two of every ten bytes, each pair swapped. */
function pairs(memory: ArrayBufferLike = new SharedArrayBuffer(20)) {
  const bytes = new Uint8Array(memory);
  const extents = Array.from({ length: 10 }, (_, index) => ({
    position: index * 10,
    targets: [1, 0].map((offset) => new Uint8Array(memory, index * 2 + offset, 1)),
  }));
  return { bytes, extents };
}

function countingFile(length: number): string {
  const path = join(temporaryFolder(), 'counting');
  writeFileSync(
    path,
    Uint8Array.from({ length }, (_, index) => index),
  );
  return path;
}

it('fills every target', async () => {
  const { bytes, extents } = pairs();
  expect(await new ScatterReader(vi.fn()).tryRead(countingFile(100), extents)).toBe(true);
  expect([...bytes]).toEqual([1, 0, 11, 10, 21, 20, 31, 30, 41, 40, 51, 50, 61, 60, 71, 70, 81, 80, 91, 90]);
});

it('fails on a short file and a missing one, leaves private memory to the caller, and goes on', async () => {
  const reader = new ScatterReader(vi.fn());
  await expect(reader.tryRead(countingFile(91), pairs().extents)).rejects.toMatchObject({ code: 'ESHORT' });
  await expect(reader.tryRead(join(temporaryFolder(), 'missing'), pairs().extents)).rejects.toMatchObject({
    code: 'ENOENT',
  });
  expect(await reader.tryRead(countingFile(100), pairs(new ArrayBuffer(20)).extents)).toBe(false);
  expect(await reader.tryRead(countingFile(92), pairs().extents)).toBe(true);
});

it('has no read of another folder wait behind one that hangs', async () => {
  const reader = new ScatterReader(vi.fn());
  const [healthy, pipe] = [countingFile(100), join(temporaryFolder(), 'pipe')];
  execFileSync('mkfifo', [pipe]);
  expect(await reader.tryRead(healthy, pairs().extents)).toBe(true);

  const hanging = reader.tryRead(pipe, pairs().extents);
  expect(await reader.tryRead(healthy, pairs().extents)).toBe(false);
  writeFileSync(pipe, '');
  await expect(hanging).rejects.toMatchObject({ code: 'ESPIPE' });
  expect(await reader.tryRead(healthy, pairs().extents)).toBe(true);
});

it('says so when its thread dies, and leaves the reads to the caller', async () => {
  const warn = vi.fn();
  const reader = new ScatterReader(warn);
  const started = once(process, 'worker') as Promise<[Worker]>;
  const reading = reader.tryRead(countingFile(100), pairs().extents);
  const [thread] = await started;
  thread.emit('error', new Error('out of memory'));
  await thread.terminate();
  expect(await reading).toBe(false);
  expect(warn.mock.calls).toEqual([[expect.stringContaining('out of memory')]]);
  expect(await reader.tryRead(countingFile(100), pairs().extents)).toBe(false);
});
