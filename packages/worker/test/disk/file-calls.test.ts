import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';
import { libcFileCalls, loadFileCalls } from '../../src/disk/file-calls.ts';

function opened(path: string, flags: string): number {
  const descriptor = openSync(path, flags);
  onTestFinished(() => closeSync(descriptor));
  return descriptor;
}

describe.runIf(process.platform === 'linux')('the calls that stand in for the addon on musl', () => {
  test.each([
    ['the addon', libcFileCalls, loadFileCalls],
    ['them', loadFileCalls, libcFileCalls],
  ])('a lock keeps %s out until its file is closed', (_who, holder, other) => {
    const path = join(temporaryFolder(), 'lock');
    const [first, second] = [openSync(path, 'a'), opened(path, 'a')];
    expect([holder().tryLock(first), other().tryLock(second)]).toEqual([true, false]);
    closeSync(first);
    expect(other().tryLock(second)).toBe(true);
  });

  test('they punch any number of holes at once, and keep the size', async () => {
    const path = join(temporaryFolder(), 'segment');
    writeFileSync(path, 'ab'.repeat(400));
    const [{ trim }, descriptor] = [libcFileCalls(), opened(path, 'r+')];
    await Promise.all(Array.from({ length: 400 }, (_, index) => trim(descriptor, 2 * index + 1, 1)));
    expect(readFileSync(path, 'latin1')).toBe('a\0'.repeat(400));
  });

  test("they fail with the system's code", async () => {
    const path = join(temporaryFolder(), 'segment');
    writeFileSync(path, 'ab');
    const { trim, tryLock } = libcFileCalls();
    expect(() => tryLock(opened(path, 'r'))).toThrow('EBADF');
    await expect(trim(opened(path, 'r+'), 0, 0)).rejects.toMatchObject({ code: 'EINVAL' });
  });
});
