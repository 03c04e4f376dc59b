import type { LineFile, Piece } from './line-reader.ts';

/** How many tasks of up to `taskBytes` share the input, so that no process is idle in the last round. */
export function taskCount(inputBytes: number, taskBytes: number, processes: number): number {
  return processes * Math.max(1, Math.ceil(inputBytes / taskBytes / processes));
}

/** Cuts large files and groups small ones. Each split is the input of one map. */
export function cutSplits(files: readonly LineFile[], splitBytes: number): Piece[][] {
  const splits: Piece[][] = [];
  let split: Piece[] = [];
  let roomBytes = 0;
  for (const file of files) {
    for (let from = 0; from < file.sizeBytes;) {
      if (roomBytes === 0) {
        splits.push((split = []));
        roomBytes = splitBytes;
      }
      const to = Math.min(file.sizeBytes, from + roomBytes);
      split.push({ file, from, to });
      roomBytes -= to - from;
      from = to;
    }
  }
  return splits;
}
