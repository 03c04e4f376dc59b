import { access, readFile, realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { DiskKind } from '#common/settings/directories';
import type { DeviceActivity, Disk } from './disk.ts';

/** Fields of `stat` that count completed reads, writes, discards and flushes (Linux: Documentation/block/stat). */
const COMPLETION_FIELDS = [0, 4, 11, 15];
/** Virtual disks and RAID controllers claim to rotate whatever is behind them, so only these makers are believed. */
const HDD_VENDORS = /^(ATA|SEAGATE|WDC?|HGST|HITACHI|TOSHIBA)$/i;
/** An emulated SATA disk has the vendor ATA too. */
const VIRTUAL_MODELS = /qemu|vbox|virtual|vmware/i;

/** What Linux says of the whole disk behind a file's `st_dev`. Undefined for tmpfs, NFS and other systems. */
export async function readDeviceActivity(
  sysBlockDir: string,
  device: number,
): Promise<DeviceActivity | undefined> {
  try {
    const directory = join(sysBlockDir, await diskName(device));
    const numbers = async (file: string): Promise<number[]> =>
      (await readFile(join(directory, file), 'utf8')).trim().split(/\s+/).map(Number);
    const [stat, [reads = 0, writes = 0]] = await Promise.all([numbers('stat'), numbers('inflight')]);
    return {
      inFlight: reads + writes,
      completed: COMPLETION_FIELDS.reduce((all, at) => all + (stat[at] ?? 0), 0),
    };
  } catch {
    return undefined;
  }
}

/**
 * The kind of disk behind a file's `st_dev`, where Linux can be believed. tmpfs counts as an SSD, since a directory of
 * the kind `memory` has its data moved away, which only an operator can ask for.
 */
export async function readDiskKind(
  disk: Pick<Disk, 'readFile'>,
  sysBlockDir: string,
  device: number,
): Promise<DiskKind | undefined> {
  const read = (path: string): Promise<string> =>
    disk.readFile(path).then(
      (text) => text.toString().trim(),
      () => '',
    );
  const number = deviceNumber(device);
  // Each line has the device as its third field, and the file system's type after a lone hyphen.
  if (new RegExp(`^\\d+ \\d+ ${number} .* - (tmpfs|ramfs) `, 'm').test(await read('/proc/self/mountinfo')))
    return 'ssd';
  let event = await read(`/sys/dev/block/${number}/uevent`);
  if (/^DEVTYPE=partition$/m.test(event)) event = await read(`/sys/dev/block/${number}/../uevent`);
  const name = /^DEVNAME=(.+)$/m.exec(event)?.[1];
  if (!name) return undefined;
  const [rotational, vendor = '', model = ''] = await Promise.all(
    ['queue/rotational', 'device/vendor', 'device/model'].map((file) => read(join(sysBlockDir, name, file))),
  );
  if (rotational === '0') return 'ssd';
  return rotational === '1' && HDD_VENDORS.test(vendor) && !VIRTUAL_MODELS.test(model) ? 'hdd' : undefined;
}

function deviceNumber(device: number): string {
  // The kernel's 32-bit encoding: 12 bits of major between the low 8 and the high 12 bits of minor.
  const major = (device >>> 8) & 0xfff;
  const minor = (device & 0xff) | ((device >>> 12) & 0xfff00);
  return `${major}:${minor}`;
}

async function diskName(device: number): Promise<string> {
  const path = await realpath(`/sys/dev/block/${deviceNumber(device)}`);
  const [partition] = await Promise.allSettled([access(join(path, 'partition'))]);
  return basename(partition.status === 'fulfilled' ? dirname(path) : path);
}
