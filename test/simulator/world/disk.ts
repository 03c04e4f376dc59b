import { dirname } from 'node:path';
import { byteLength } from '#common/bytes';
import type { Disk } from '#worker/disk/disk';
import { transfer } from '#worker/disk/system-disk';
import { systemError, type Volume } from './volume.ts';
import type { Process } from './world.ts';

/** One process's view of its volumes, which are mounted on `system`. Every call takes time, and a kill may fall in the middle of a write. */
export function diskOf(process: Process, system: Volume, volumes: readonly Volume[]): Disk {
  const { dice } = process.world;
  const now = () => process.clock.wallTime();
  const reach = async (path: string, changes = false) => {
    const volume =
      volumes.find(({ base, unmounted }) => !unmounted && `${path}/`.startsWith(`${base}/`)) ?? system;
    await process.sleep(volume.delayMs * dice.fraction());
    while (volume.hung) await process.sleep(500);
    if (volume.processFault) throw systemError(volume.processFault, path);
    if (changes && volume.readOnly) throw systemError('EROFS', path);
    return volume;
  };
  const add = (volume: Volume, path: string, bytes: Buffer | undefined) => {
    volume.get(dirname(path)).modifiedAt = now();
    volume.nodes.set(path, { bytes, syncedBytes: 0, durable: false, modifiedAt: now() });
  };
  /** Now and then a read or a write is short. */
  const some = (length: number) => (length > 1 && dice.chance(0.3) ? dice.between(1, length) : length);

  return {
    async makeDirectory(path) {
      const volume = await reach(path);
      if (volume.nodes.has(path) && !volume.vanished) return;
      add(await reach(path, true), path, undefined);
    },
    async removeDirectory(path) {
      const volume = await reach(path, true);
      if (volume.children(path).length > 0) throw systemError('ENOTEMPTY', path);
      volume.nodes.delete(path);
    },
    list: async (path) => (await reach(path)).children(path),
    async stat(path) {
      const volume = await reach(path);
      const { bytes, modifiedAt } = volume.get(path);
      return { sizeBytes: bytes?.length ?? 0, modifiedAt, device: volume.drive.device };
    },
    async writeFile(path, content) {
      const volume = await reach(path, true);
      if (path.endsWith('.segment') && volume.failingCreates-- > 0) throw systemError('EIO', path);
      if (content.length > (volume.outOfSpace ? 0 : volume.freeBytes)) throw systemError('ENOSPC', path);
      add(volume, path, Buffer.from(content));
    },
    async readFile(path) {
      // The kernel's own files are on no volume, and a simulated machine has none.
      if (/^\/(proc|sys)\//.test(path)) throw systemError('ENOENT', path);
      return Buffer.from((await reach(path)).get(path).bytes!);
    },
    async write(path, position, parts) {
      const opened = await reach(path, true);
      const node = opened.get(path);
      if (opened.writeDelayMs > 0) await process.sleep(opened.writeDelayMs);
      await transfer(path, parts, position, async (rest, at) => {
        const volume = await reach(path, true);
        const length = Math.min(some(byteLength(rest)), volume.outOfSpace ? 0 : volume.freeBytes);
        if (length === 0) throw systemError('ENOSPC', path);
        node.bytes = Buffer.concat([node.bytes!], Math.max(node.bytes!.length, at + length));
        node.bytes.set(Buffer.concat(rest, length), at);
        node.modifiedAt = now();
        return length;
      });
    },
    async read(path, extents) {
      const node = (await reach(path)).get(path);
      for (const { position, targets } of extents) {
        await transfer(path, targets, position, (rest, at) => {
          const source = node.bytes!.subarray(at, at + some(rest[0]!.length));
          rest[0]!.set(source);
          return Promise.resolve(source.length);
        });
      }
    },
    async truncate(path, sizeBytes) {
      const node = (await reach(path, true)).get(path);
      node.bytes = Buffer.concat([node.bytes!], sizeBytes);
      node.syncedBytes = Math.min(node.syncedBytes, sizeBytes);
    },
    async sync(path) {
      const volume = await reach(path);
      const node = volume.get(path);
      if (node.bytes) node.syncedBytes = node.bytes.length;
      else for (const name of volume.children(path)) volume.get(`${path}/${name}`).durable = true;
    },
    async rename(from, to) {
      const volume = await reach(from, true);
      volume.nodes.set(to, { ...volume.get(from), durable: false });
      volume.nodes.delete(from);
    },
    async remove(path) {
      const volume = await reach(path, true);
      if (!volume.vanished) volume.nodes.delete(path);
    },
    async punchHoles(path, holes) {
      const node = (await reach(path, true)).get(path);
      for (const { from, to } of holes) {
        node.bytes!.fill(0, from, to);
        node.holeBytes = (node.holeBytes ?? 0) + to - from;
      }
      return true;
    },
    async space(path) {
      const volume = await reach(path);
      volume.get(path);
      return { totalBytes: volume.drive.sizeBytes, freeBytes: volume.freeBytes };
    },
    awaitTurn: () => Promise.resolve(),
    async lock(path) {
      const { locks } = await reach(path, true);
      if (locks.has(path)) return undefined;
      const release = () => void (process.onExit.delete(release), locks.delete(path));
      locks.add(path);
      process.onExit.add(release);
      return () => Promise.resolve(release());
    },
    activity: (device) =>
      Promise.resolve(
        volumes.some(({ drive, deviceStuck }) => deviceStuck && drive.device === device)
          ? { inFlight: 1, completed: 7 }
          : undefined,
      ),
  };
}
