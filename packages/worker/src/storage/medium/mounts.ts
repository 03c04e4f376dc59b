// The bare mount point of an absent disk looks like a new, empty disk. So a worker notes where each of its
// directories is mounted, on all its other disks and in rss.worker.state.dir.
import { dirname, join } from 'node:path';
import { hasCode } from '#common/errors';
import type { Disk } from '../../disk/disk.ts';
import { hasIds, type Identity, OWN_FOLDER, writeJson } from './identity.ts';

const NOTES_FILE = 'directories.json';

export interface Mount {
  /** The directory, or its highest ancestor on the same file system. */
  readonly path: string;
  readonly device: number;
}

/** A directory as it was at the worker's last start. */
export interface KnownDirectory extends Pick<Identity, 'store' | 'worker'> {
  readonly base: string;
  readonly mount: string;
}

/** Of a path that does not exist yet, it gives the mount in which it would be made. */
export async function mountOf(disk: Disk, path: string): Promise<Mount> {
  const above = path === dirname(path) ? undefined : await mountOf(disk, dirname(path));
  try {
    const { device } = await disk.stat(path);
    return above?.device === device ? above : { path, device };
  } catch (error) {
    if (above && hasCode(error, 'ENOENT')) return above;
    throw error;
  }
}

/**
 * Whether a directory that does not hold its store lies on a file system above the one that it had. An operator
 * says that this is meant by making Shoal's folder there.
 */
export async function isUnmounted(disk: Disk, base: string, now: Mount, before: string): Promise<boolean> {
  if (now.path.length >= before.length) return false;
  try {
    return (await disk.list(join(base, OWN_FOLDER))).length > 0;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return true;
    throw error;
  }
}

/** Any of the places that have notes may be lost or damaged, and then gives none. */
export async function readNotes(disk: Disk, folder: string): Promise<KnownDirectory[]> {
  try {
    const notes = JSON.parse((await disk.readFile(join(folder, NOTES_FILE))).toString()) as KnownDirectory[];
    return notes.filter((note) => hasIds(note) && typeof note.mount === 'string');
  } catch {
    return [];
  }
}

/** Notes on other directories stay, since the workers of one host share a state folder. */
export async function writeNotes(
  disk: Disk,
  folder: string,
  notes: readonly KnownDirectory[],
): Promise<void> {
  const before = await readNotes(disk, folder);
  const all = new Map([...before, ...notes].map((note) => [note.base, note]));
  // The root file system is never absent.
  const after = [...all.values()].filter(({ mount }) => mount !== '/');
  if (JSON.stringify(after) === JSON.stringify(before)) return;
  await disk.makeDirectory(folder, true);
  await writeJson(disk, join(folder, NOTES_FILE), after, notes[0]?.worker);
  await disk.sync(folder);
}
