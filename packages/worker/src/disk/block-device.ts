import { access, readFile, realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { DeviceActivity } from './disk.ts';

/** Fields of `stat` that count completed reads, writes, discards and flushes (Linux: Documentation/block/stat). */
const COMPLETION_FIELDS = [0, 4, 11, 15];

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

async function diskName(device: number): Promise<string> {
  // The kernel's 32-bit encoding: 12 bits of major between the low 8 and the high 12 bits of minor.
  const major = (device >>> 8) & 0xfff;
  const minor = (device & 0xff) | ((device >>> 12) & 0xfff00);
  const path = await realpath(`/sys/dev/block/${major}:${minor}`);
  const [partition] = await Promise.allSettled([access(join(path, 'partition'))]);
  return basename(partition.status === 'fulfilled' ? dirname(path) : path);
}
