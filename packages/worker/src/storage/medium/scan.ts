import { join } from 'node:path';
import { crc32 } from '@node-rs/crc32';
import { hasCode, ShoalError } from '#common/errors';
import { decode } from '#common/protocol/messages';
import type { Disk } from '../../disk/disk.ts';
import { BLOCK_PREFIX_BYTES, decodeBlockPrefix, STORE_FORMAT } from '../index/block-format.ts';
import type { ScannedBlock, ScannedSegment, ScannedShuffle } from './medium.ts';
import { isSegmentName } from './segments.ts';

/** Reads the summaries of a shuffle's blocks. It writes nothing, so it may be cut short. */
export async function scanShuffle(disk: Disk, folder: string): Promise<ScannedShuffle | undefined> {
  const names = await disk.list(folder).catch((error: unknown) => {
    // Someone's file may have the name of a shuffle.
    if (!hasCode(error, 'ENOTDIR')) throw error;
  });
  if (!names) return undefined;
  const segments: ScannedSegment[] = [];
  let modifiedAt: number | undefined;
  for (const name of names.filter(isSegmentName).sort()) {
    const path = join(folder, name);
    const { sizeBytes, ...status } = await disk.stat(path);
    modifiedAt = Math.max(modifiedAt ?? 0, status.modifiedAt);
    segments.push({ path, sizeBytes, blocks: await scanSegment(disk, path, sizeBytes) });
  }
  return { modifiedAt: modifiedAt ?? (await disk.stat(folder)).modifiedAt, segments };
}

/** Gives the whole blocks, up to the first that is cut short or whose prefix is damaged. */
export async function scanSegment(disk: Disk, path: string, sizeBytes: number): Promise<ScannedBlock[]> {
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
  const blocks: ScannedBlock[] = [];
  for (let position = 0; position + BLOCK_PREFIX_BYTES <= sizeBytes;) {
    const prefixBytes = await read(position, BLOCK_PREFIX_BYTES);
    const prefix = prefixBytes && decodeBlockPrefix(prefixBytes);
    if (!prefix) break;
    const { format, summaryBytes, summaryCrc, indexBytes, dataBytes } = prefix;
    if (format > STORE_FORMAT)
      throw new ShoalError(
        'UNSUPPORTED',
        `${path} has format ${format}, which needs a newer release of Shoal`,
      );
    const indexPosition = position + BLOCK_PREFIX_BYTES + summaryBytes;
    const dataPosition = indexPosition + indexBytes;
    if (dataPosition + dataBytes > sizeBytes) break;

    const bytes = await read(position + BLOCK_PREFIX_BYTES, summaryBytes);
    const summary = bytes && crc32(bytes) === summaryCrc ? decode('BlockSummary', bytes) : undefined;
    const head = format < STORE_FORMAT ? Buffer.concat([prefixBytes, bytes ?? Buffer.alloc(0)]) : undefined;
    blocks.push({ format, head, position, indexPosition, dataPosition, dataBytes, summary });
    position = dataPosition + dataBytes;
  }
  return blocks;
}
