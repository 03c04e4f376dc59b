import { execFile } from 'node:child_process';
import { statfs } from 'node:fs/promises';
import { promisify } from 'node:util';
import { messageOf, ShoalError } from '../errors.ts';
import { KIB, MIB } from '../protocol/limits.ts';

export interface FileSystemSpace {
  readonly totalBytes: number;
  /** What a user other than root may still write. */
  readonly freeBytes: number;
}

const DF_TIMEOUT_MS = 10_000;
/** The portable format has the total, used and available KiB, and the capacity. A name before them may have spaces. */
const DF_FIGURES = /\s(\d+)\s+\d+\s+-?\d+\s+(?:\d+%|-)\s/;

/** A path's block size holds for as long as its file system has that many blocks. */
const blockSizes = new Map<string, { readonly blocks: number; readonly sizeBytes: number }>();

/**
 * The counts of `statfs` are in units of `frsize`, which Node leaves out. Its `bsize` is only the best size for a
 * transfer, and is 256 times as large on virtiofs. So the unit is worked out once, from the total that `df` gives.
 */
export async function readSpace(path: string): Promise<FileSystemSpace> {
  const { blocks, bavail } = await statfs(path);
  if (blocks === 0) return { totalBytes: 0, freeBytes: 0 };
  let unit = blockSizes.get(path);
  if (!unit || Math.abs(Math.log2(unit.blocks / blocks)) > 0.25) {
    unit = { blocks, sizeBytes: 2 ** Math.round(Math.log2((await totalBytesOf(path)) / blocks)) };
    blockSizes.set(path, unit);
  }
  return { totalBytes: blocks * unit.sizeBytes, freeBytes: bavail * unit.sizeBytes };
}

/** The space that workers leave free on a file system: `rss.disk.space.safe.watermark.size`, or its default. */
export function reserveBytes(watermarkBytes: number | undefined, totalBytes: number): number {
  return watermarkBytes ?? Math.ceil(Math.max(Math.min(totalBytes / 10, 1024 * MIB), totalBytes / 100));
}

async function totalBytesOf(path: string): Promise<number> {
  try {
    const { stdout } = await promisify(execFile)('df', ['-Pk', '--', path], { timeout: DF_TIMEOUT_MS });
    return Number(DF_FIGURES.exec(stdout)![1]) * KIB;
  } catch (cause) {
    throw new ShoalError('UNAVAILABLE', `df cannot measure ${path}: ${messageOf(cause)}`, { cause });
  }
}
