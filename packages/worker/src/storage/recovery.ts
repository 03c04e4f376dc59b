import { join } from 'node:path';
import { crc32 } from '@node-rs/crc32';
import { hasCode, ShoalError } from '#common/errors';
import { parseId } from '#common/protocol/ids';
import { type BlockStream, decode } from '#common/protocol/messages';
import type { Disk } from '../disk/disk.ts';
import { BLOCK_PREFIX_BYTES, decodeBlockPrefix, STORE_FORMAT } from './block-format.ts';
import { newCacheKey, type Stream } from './copy.ts';
import { isSegmentName } from './segments.ts';
import type { Store } from './store.ts';
import type { StoredShuffle } from './stored-shuffle.ts';

/** Rebuilds a store's copies, all sealed, from its blocks' summaries. It writes nothing, so it may be cut short. */
export async function recover(disk: Disk, store: Store): Promise<void> {
  const { shufflesPath, wasClean } = store.directory;
  for (const id of (await disk.list(shufflesPath)).filter(parseId).sort()) {
    const folder = join(shufflesPath, id);
    const names = await listSegments(disk, folder);
    if (!names) continue;
    const shuffle = store.shuffle(id);
    shuffle.segments.touchedDisk = true;
    shuffle.usedAt = (await disk.stat(folder)).modifiedAt;
    for (const [index, name] of names.entries()) {
      const path = join(folder, name);
      const { sizeBytes, modifiedAt } = await disk.stat(path);
      shuffle.usedAt = index === 0 ? modifiedAt : Math.max(shuffle.usedAt, modifiedAt);
      shuffle.segments.recovered(path, sizeBytes, wasClean);
      shuffle.storedBytes += sizeBytes;
      const end = await recoverSegment(disk, shuffle, path, sizeBytes);
      if (end < sizeBytes)
        store.log.warn(`ignoring a torn or damaged tail of ${sizeBytes - end} bytes in ${path}`);
    }
    for (const copy of shuffle.copies.values()) {
      copy.seal();
      copy.unchecked = !wasClean;
    }
  }
}

/** Undefined for someone's file that only has the name of a shuffle. */
async function listSegments(disk: Disk, folder: string): Promise<string[] | undefined> {
  try {
    return (await disk.list(folder)).filter(isSegmentName).sort();
  } catch (error) {
    if (hasCode(error, 'ENOTDIR')) return undefined;
    throw error;
  }
}

/** Gives the position at which the whole blocks end. */
export async function recoverSegment(
  disk: Disk,
  shuffle: StoredShuffle,
  path: string,
  sizeBytes: number,
): Promise<number> {
  const read = async (position: number, length: number): Promise<Buffer | undefined> => {
    const bytes = Buffer.allocUnsafe(length);
    try {
      await disk.read(path, [{ position, targets: [bytes] }]);
      return bytes;
    } catch (error) {
      if (hasCode(error, 'EIO')) return undefined;
      throw error;
    }
  };
  let position = 0;
  while (position + BLOCK_PREFIX_BYTES <= sizeBytes) {
    const prefixBytes = await read(position, BLOCK_PREFIX_BYTES);
    const prefix = prefixBytes && decodeBlockPrefix(prefixBytes);
    if (!prefix) break;
    if (prefix.format > STORE_FORMAT) {
      throw new ShoalError(
        'UNSUPPORTED',
        `${path} has format ${prefix.format}, which needs a newer release of Shoal`,
      );
    }
    const indexPosition = position + BLOCK_PREFIX_BYTES + prefix.summaryBytes;
    const dataPosition = indexPosition + prefix.indexBytes;
    if (dataPosition + prefix.dataBytes > sizeBytes) break;

    const summaryBytes = await read(position + BLOCK_PREFIX_BYTES, prefix.summaryBytes);
    if (summaryBytes && crc32(summaryBytes) === prefix.summaryCrc) {
      const summary = decode('BlockSummary', summaryBytes);
      const streams = summary.streams.map((stream) => recoverStream(shuffle, stream));
      shuffle.addBlock({
        cacheKey: newCacheKey(),
        path,
        position,
        indexPosition,
        dataPosition,
        pages: summary.pages,
        streams,
      });
    } else {
      shuffle.store.log.warn(`ignoring a damaged block at byte ${position} of ${path}`);
    }
    position = dataPosition + prefix.dataBytes;
  }
  return position;
}

function recoverStream(
  shuffle: StoredShuffle,
  { range, epoch, attempt, map, positions, manifest }: BlockStream,
): Stream {
  const stream = shuffle.copy(range, epoch).stream(attempt, map);
  stream.held.addAll(positions);
  stream.hasManifest ||= manifest;
  return stream;
}
