import { open, type FileHandle } from 'node:fs/promises';
import { rangeBounds } from '../../partitioning/range.ts';
import { MIB } from '#common/protocol/limits';
import { explainingFailure } from '#common/runtime/file-error';
import { NEWLINE, type LineFile, type Piece } from '../files/line-reader.ts';
import { cutSplits, taskCount } from '../files/splits.ts';

const MIN_TASK_BYTES = MIB;
const MAX_MAP_BYTES = 64 * MIB;
/** Larger ones sort more slowly, since they leave the CPU's cache. */
const MAX_PARTITION_BYTES = 4 * MIB;
/** Bounds the sample. Past 16 GiB partitions grow instead, and in the end they spill. */
const MAX_PARTITIONS = 4096;
const SAMPLES_PER_PARTITION = 24;
const SAMPLE_WINDOW_BYTES = 16 * 1024;
const SAMPLE_KEY_BYTES = 256;

export interface SortPlan {
  /** What each map reads. */
  readonly splits: readonly (readonly Piece[])[];
  readonly bounds: readonly string[];
  readonly processes: number;
}

export async function planSort(
  files: readonly LineFile[],
  { processes: maxProcesses, sortBytes }: { processes: number; sortBytes: number },
  signal: AbortSignal,
): Promise<SortPlan> {
  const inputBytes = files.reduce((sum, file) => sum + file.sizeBytes, 0);
  const processes = Math.max(1, Math.min(maxProcesses, Math.floor(inputBytes / MIN_TASK_BYTES)));
  // A quarter of what a task sorts in memory leaves room for the sample's error.
  const partitionBytes = Math.min(MAX_PARTITION_BYTES, sortBytes / 4);
  const partitions = Math.min(MAX_PARTITIONS, taskCount(inputBytes, partitionBytes, processes));
  const sample = await sampleLines(files, inputBytes / (partitions * SAMPLES_PER_PARTITION), signal);
  return {
    splits: cutSplits(files, Math.ceil(inputBytes / taskCount(inputBytes, MAX_MAP_BYTES, processes))),
    bounds: rangeBounds(sample, partitions),
    processes,
  };
}

/** The start of about one line in every `strideBytes`. The steps vary, so a periodic input cannot fool it. */
async function sampleLines(
  files: readonly LineFile[],
  strideBytes: number,
  signal: AbortSignal,
): Promise<Buffer[]> {
  const sample: Buffer[] = [];
  const window = Buffer.alloc(SAMPLE_WINDOW_BYTES);
  let position = 0;
  for (const file of files) {
    await explainingFailure(`read ${file.name}`, async () => {
      const handle = await open(file.path, 'r');
      try {
        for (; position < file.sizeBytes; position += Math.ceil(strideBytes * (0.5 + Math.random()))) {
          signal.throwIfAborted();
          const key = await nextLineStart(handle, window, position, strideBytes);
          if (key) sample.push(key);
        }
      } finally {
        await handle.close();
      }
    });
    position -= file.sizeBytes;
  }
  return sample;
}

async function nextLineStart(
  handle: FileHandle,
  window: Buffer,
  position: number,
  strideBytes: number,
): Promise<Buffer | undefined> {
  for (let from = position; from < position + strideBytes; from += window.length) {
    const { bytesRead } = await handle.read(window, 0, window.length, from);
    if (bytesRead === 0) break;
    const newline = window.subarray(0, bytesRead).indexOf(NEWLINE);
    if (newline < 0) continue;
    const key = Buffer.alloc(SAMPLE_KEY_BYTES);
    const { bytesRead: keyBytes } = await handle.read(key, 0, key.length, from + newline + 1);
    const end = key.indexOf(NEWLINE);
    return key.subarray(0, end < 0 ? keyBytes : end);
  }
  return undefined;
}
