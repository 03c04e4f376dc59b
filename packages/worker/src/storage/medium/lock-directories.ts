import { join } from 'node:path';
import type { Logger } from 'pino';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import type { Clock } from '#common/runtime/clock';
import type { Random } from '#common/runtime/random';
import type { Directories, DiskKind } from '#common/settings/directories';
import type { Settings } from '#common/settings/keys';
import { readDiskKind } from '../../disk/block-device.ts';
import type { Disk } from '../../disk/disk.ts';
import { isDiskFault, withinDiskTime } from '../../disk/disk-faults.ts';
import { STORE_FORMAT } from '../index/block-format.ts';
import { Directory } from './directory.ts';
import { checkIdentity, type Identity, OWN_FOLDER, readIdentity } from './identity.ts';
import { type KnownDirectory, isUnmounted, type Mount, mountOf, readNotes, writeNotes } from './mounts.ts';

interface StartParts {
  readonly disk: Disk;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Logger;
}

interface Found {
  readonly base: string;
  readonly stored: Identity | undefined;
  /** The mount is undefined for a directory that cannot be read, or whose disk is not there. */
  readonly mount: Mount | undefined;
  readonly note: KnownDirectory | undefined;
  /** What Linux says of its disk. */
  readonly kind: DiskKind | undefined;
}

/** Runs a step on one directory. A fault of its disk gives undefined: the store's first check meets and reports it. */
type Attempt = <T>(base: string, step: () => Promise<T>) => Promise<T | undefined>;

/**
 * Locks those of a worker's directories that can be used. Each is checked before any is written to, and one that
 * is another worker's or another cluster's stops the start.
 */
export async function lockDirectories(settings: Settings, parts: StartParts): Promise<Directory[]> {
  const { disk, log } = parts;
  const attempt: Attempt = (base, step) =>
    withinDiskTime(parts, settings['worker.status.check.timeout'], 'it', step()).catch((error: unknown) => {
      if (isDiskFault(error) || hasCode(error, 'TIMEOUT')) return undefined;
      throw cannotUse(base, messageOf(error));
    });
  const found = await survey(disk, settings, attempt);
  const directories = planDirectories(found, settings, parts);
  const usable = directories.filter((_, index) => found[index]!.mount);
  try {
    for (const directory of usable) {
      if ((await attempt(directory.base, () => directory.lock())) === false)
        throw new ShoalError('CONFLICT', `directory ${directory.base} is in use by another worker`);
    }
  } catch (error) {
    await Promise.allSettled(usable.map((directory) => directory.unlock()));
    throw error;
  }

  const notes = directories.map(({ base, identity: { store, worker }, plan: { mount } }) => ({
    base,
    store,
    worker,
    mount,
  }));
  const places = [
    settings['worker.state.dir'],
    ...usable.filter(({ locked }) => locked).map(({ root }) => root),
  ];
  await Promise.all(
    places.map((folder) =>
      attempt(folder, () =>
        writeNotes(disk, folder, notes).catch((error: unknown) => {
          log.warn(`cannot note in ${folder} where this worker's disks are mounted: ${messageOf(error)}`);
        }),
      ),
    ),
  );
  return directories;
}

export function cannotUse(base: string, problem: string): ShoalError {
  return new ShoalError('INVALID_CONFIG', `cannot use directory ${base}: ${problem}`);
}

async function survey(disk: Disk, settings: Settings, attempt: Attempt): Promise<Found[]> {
  const bases = settings['worker.base.dirs'];
  const places = [...bases.map((base) => join(base, OWN_FOLDER)), settings['worker.state.dir']];
  const lists = await Promise.all(places.map((folder) => attempt(folder, () => readNotes(disk, folder))));
  const notes = lists.flatMap((list) => list ?? []);
  return Promise.all(
    bases.map(async (base, index) => {
      const note = notes.find((one) => one.base === base);
      const look = async (): Promise<Pick<Found, 'stored' | 'mount'> | undefined> => {
        const [stored, mount] = await Promise.all([readIdentity(disk, base), mountOf(disk, base)]);
        const absent =
          note && stored?.store !== note.store && (await isUnmounted(disk, base, mount, note.mount));
        return absent ? undefined : { stored, mount };
      };
      // A disk that has just hung is not waited for again.
      const seen = lists[index] && (await attempt(base, look));
      const device = seen?.mount?.device;
      const kind =
        device === undefined
          ? undefined
          : await attempt(base, () => readDiskKind(disk, settings['sys.block.dir'], device));
      return { base, note, kind, stored: seen?.stored, mount: seen?.mount };
    }),
  );
}

/** A directory that cannot be used keeps the store that it was known by, so that its copies are waited for. */
function planDirectories(
  found: readonly Found[],
  settings: Settings,
  { disk, random, log }: StartParts,
): Directory[] {
  const cluster = settings['cluster.name'];
  const { options = {} }: Directories = settings['worker.base.dirs'];
  // An operator who marks some directories as SSDs means that the others are not, as in Celeborn.
  const otherKind = Object.values(options).some(({ disktype }) => disktype === 'ssd') ? 'hdd' : undefined;
  for (const { base, stored, mount, note } of found) {
    if (stored) checkIdentity(base, stored, cluster);
    else if (mount && note) log.warn(`directory ${base} was emptied or replaced, and starts as a new store`);
    const twin = found.find((other) => stored && other.stored?.store === stored.store);
    if (twin && twin.base !== base)
      throw new ShoalError('INVALID_CONFIG', `directories ${twin.base} and ${base} hold the same store`);
  }
  const worker =
    found.find(({ stored }) => stored)?.stored?.worker ??
    found.find(({ mount, note }) => !mount && note)?.note?.worker ??
    random.hex(8);
  const taken = new Set(found.map(({ stored }) => stored?.store));
  const fileSystemOf = ({ base, mount, note }: Found): number | string =>
    mount?.device ?? note?.mount ?? base;
  return found.map((one) => {
    const { base, stored, mount, note } = one;
    // Disks may have changed places.
    const known = mount || taken.has(note?.store) ? stored : note;
    return new Directory(disk, {
      base,
      identity: { format: STORE_FORMAT, cluster, store: known?.store ?? random.hex(8), worker },
      mount: mount?.path ?? note?.mount ?? '/',
      sharers: found.filter((other) => fileSystemOf(other) === fileSystemOf(one)).length,
      kind: options[base]?.disktype ?? one.kind ?? otherKind,
      capacityBytes: options[base]?.capacity,
      writes: options[base]?.flushthread,
    });
  });
}
