import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';
import { readDiskKind } from '../../src/disk/block-device.ts';

/** What is said of the partition 8:1, of a disk that Linux describes so. */
function kindOf(rotational: string, vendor: string, model: string): Promise<string | undefined> {
  const root = temporaryFolder();
  const files = {
    'sys/dev/block/8:1/uevent': 'MAJOR=8\nMINOR=1\nDEVNAME=sda1\nDEVTYPE=partition',
    'sys/dev/block/uevent': 'MAJOR=8\nMINOR=0\nDEVNAME=sda\nDEVTYPE=disk',
    'sys/block/sda/queue/rotational': rotational,
    'sys/block/sda/device/vendor': vendor.padEnd(8),
    'sys/block/sda/device/model': model,
  };
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), `${text}\n`);
  }
  return readDiskKind({ readFile: (path) => readFile(join(root, path)) }, '/sys/block', 0x801);
}

it.each([
  ['0', 'ATA', 'Samsung SSD 870', 'ssd'],
  ['1', 'ATA', 'ST8000NM000A', 'hdd'],
  ['1', 'ATA', 'QEMU HARDDISK', undefined],
  ['1', 'Google', 'PersistentDisk', undefined],
  ['1', 'DELL', 'PERC H730P', undefined],
])('a disk with rotational %s from %s, %s, is %s', async (rotational, vendor, model, kind) => {
  expect(await kindOf(rotational, vendor, model)).toBe(kind);
});

const hasTmpfs =
  process.platform === 'linux' && /^\S+ \/dev\/shm tmpfs /m.test(readFileSync('/proc/mounts', 'utf8'));

it.runIf(hasTmpfs)('tmpfs is fast, and is not taken for memory', async () => {
  expect(await readDiskKind({ readFile }, '/sys/block', statSync('/dev/shm').dev)).toBe('ssd');
});
