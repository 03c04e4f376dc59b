import { randomFill } from 'node:crypto';
import { close, open, readv } from 'node:fs';
import * as fs from 'node:fs/promises';
import { promisify } from 'node:util';
import { hasCode } from '#common/errors';
import { readSpace } from '#common/runtime/file-system-space';
import { ignore } from '#common/runtime/waiting';
import { readDeviceActivity } from './block-device.ts';
import { type Disk, type Extent, shortRead } from './disk.ts';
import { loadFileCalls } from './file-calls.ts';
import { loadLinux } from './linux.ts';
import { OpenFiles } from './open-files.ts';

const FILE_MODE = 0o600;
const DIRECTORY_MODE = 0o700;

const openDescriptor = promisify(open);
const readVector = promisify(readv);

export function systemDisk(sysBlockDir: string): Disk {
  const { trim, tryLock } = loadFileCalls();
  const linux = loadLinux();
  const openFiles = linux && new OpenFiles(linux);
  const changing = <T>(path: string, change: () => Promise<T>): Promise<T> =>
    openFiles?.whileChanging(path, change) ?? change();
  return {
    async makeDirectory(path, withParents = false) {
      await fs.mkdir(path, withParents ? { recursive: true } : DIRECTORY_MODE).catch(allow('EEXIST'));
    },
    removeDirectory: (path) => fs.rmdir(path),
    list: (path) => fs.readdir(path),
    async stat(path) {
      const { size, mtimeMs, dev } = await fs.stat(path);
      return { sizeBytes: size, modifiedAt: mtimeMs, device: dev };
    },
    writeFile: (path, content) => fs.writeFile(path, content, { mode: FILE_MODE }),
    readFile: (path) => fs.readFile(path),
    write: (path, position, parts) =>
      withFile(path, 'r+', (file) =>
        changing(path, () =>
          transfer(path, parts, position, async (rest, at) => (await file.writev(rest, at)).bytesWritten),
        ),
      ),
    read: (path, extents) => read(path, extents, openFiles?.adopter(path)),
    cached: (path) => openFiles?.get(path),
    truncate: (path, sizeBytes) => changing(path, () => fs.truncate(path, sizeBytes)),
    sync: (path) => withFile(path, 'r', (file) => file.sync()),
    rename: (from, to) => fs.rename(from, to),
    async remove(path) {
      openFiles?.forget(path);
      await fs.unlink(path).catch(allow('ENOENT'));
      openFiles?.forget(path);
    },
    async punchHoles(path, holes) {
      try {
        await withFile(path, 'r+', async ({ fd }) => {
          for (const { from, to } of holes) await changing(path, () => trim(fd, from, to - from));
        });
        return true;
      } catch (error) {
        if (hasCode(error, 'ENOTSUP', 'ENOSYS')) return false;
        throw error;
      }
    },
    space: readSpace,
    // It is the cheapest job that Node gives to its thread pool.
    awaitTurn: () => promisify(randomFill)(Buffer.alloc(1)).then(ignore, ignore),
    async lock(path) {
      const file = await fs.open(path, 'a', FILE_MODE);
      let locked = false;
      try {
        locked = tryLock(file.fd);
      } finally {
        if (!locked) await file.close();
      }
      return locked ? () => file.close() : undefined;
    },
    activity: (device) => readDeviceActivity(sysBlockDir, device),
  };
}

/** Plain descriptors cost less than file handles, and nobody need wait for the close. */
async function read(
  path: string,
  extents: readonly Extent[],
  adopt?: (descriptor: number) => Promise<void>,
): Promise<void> {
  const descriptor = await openDescriptor(path, 'r');
  try {
    for (const { position, targets } of extents) {
      await transfer(
        path,
        targets,
        position,
        async (rest, at) => (await readVector(descriptor, rest, at)).bytesRead,
      );
    }
  } catch (error) {
    close(descriptor, ignore);
    throw error;
  }
  if (adopt) await adopt(descriptor);
  else close(descriptor, ignore);
}

function allow(code: string): (error: unknown) => void {
  return (error) => {
    if (!hasCode(error, code)) throw error;
  };
}

async function withFile(
  path: string,
  flags: string,
  use: (file: fs.FileHandle) => Promise<void>,
): Promise<void> {
  const file = await fs.open(path, flags);
  try {
    await use(file);
  } finally {
    await file.close();
  }
}

/** Repeats a vectored read or write, which may be short, until all of `parts` is done. */
export async function transfer(
  path: string,
  parts: readonly Uint8Array[],
  position: number,
  step: (rest: Uint8Array[], position: number) => Promise<number>,
): Promise<void> {
  let rest = parts.filter(({ length }) => length > 0);
  while (rest.length > 0) {
    let moved = await step(rest, position);
    if (moved === 0) throw shortRead(path, position);
    position += moved;
    let done = 0;
    while (done < rest.length && moved >= rest[done]!.length) moved -= rest[done++]!.length;
    rest = rest.slice(done);
    if (moved > 0) rest[0] = rest[0]!.subarray(moved);
  }
}
