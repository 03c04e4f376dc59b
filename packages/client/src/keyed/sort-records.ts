import { tmpdir } from 'node:os';
import { ShoalError } from '#common/errors';
import { checkInteger, KIB, MIB } from '#common/protocol/limits';
import { checkAborted } from '#common/runtime/waiting';
import { checkType } from '#common/arguments';
import type { SortOptions } from './api.ts';
import type { Layout } from './layout.ts';
import { mergeRuns } from './merge.ts';
import { SortBuffer } from './sort-buffer.ts';
import { type Run, SpillFile } from './spill-file.ts';

const DEFAULT_BYTES = 64 * MIB;
/** Offsets in the buffer have 32 bits. */
const MAX_BYTES = 4096 * MIB - 1;
const MERGE_WIDTH = 64;

type Records = AsyncIterable<Iterable<Uint8Array>> | Iterable<Iterable<Uint8Array>>;

/** Sorts any amount by key, within a budget: what does not fit is spilled and merged. The records are safe to keep. */
export async function* sortRecords(
  source: Records,
  layout: Layout,
  options: SortOptions,
): AsyncGenerator<Uint8Array[], void> {
  const { memoryBytes = DEFAULT_BYTES, spillDirectory = tmpdir(), signal } = options;
  checkInteger('memoryBytes', memoryBytes, KIB, MAX_BYTES);
  checkType('spillDirectory', spillDirectory, 'string');
  if (spillDirectory === '') throw new ShoalError('INVALID_ARGUMENT', 'spillDirectory must not be empty');
  // Half of the budget is left for blocks that a caller's batch, or the garbage collector, still holds.
  const blockBytes = Math.min(Math.max(Math.floor(memoryBytes / MERGE_WIDTH / 2), KIB / 4), MIB);
  const checked = async function* (
    batches: Iterable<Uint8Array[]> | AsyncIterable<Uint8Array[]>,
  ): AsyncGenerator<Uint8Array[]> {
    for await (const batch of batches) {
      checkAborted(signal);
      yield batch;
    }
  };
  let buffer: SortBuffer | undefined = new SortBuffer(layout, memoryBytes);
  let file: SpillFile | undefined;
  try {
    for await (const records of source) {
      for (const record of records) {
        if (buffer.tryAdd(record)) continue;
        file ??= await SpillFile.create(spillDirectory);
        if (buffer.count > 0) await file.addRun(buffer.drainSorted(), blockBytes);
        if (!buffer.tryAdd(record)) await file.addRun([[record]], blockBytes);
      }
    }
    if (!file) {
      yield* checked(buffer.drainSorted());
      return;
    }
    if (buffer.count > 0) await file.addRun(buffer.drainSorted(), blockBytes);
    buffer = undefined;
    for (let groups; (groups = mergeGroups(file.runs, memoryBytes)).length > 1;) {
      const merged = await SpillFile.create(spillDirectory);
      await using _earlier: SpillFile = file;
      file = merged;
      for (const runs of groups)
        await merged.addRun(checked(mergeRuns(runs, layout, blockBytes)), blockBytes);
    }
    yield* checked(mergeRuns(file.runs, layout, blockBytes));
  } finally {
    await file?.[Symbol.asyncDispose]();
  }
}

/** A merge holds a record of every run, so runs with huge records go as few as two at a time. */
function mergeGroups(runs: readonly Run[], memoryBytes: number): Run[][] {
  const groups: Run[][] = [];
  let heldBytes = 0;
  for (const run of runs) {
    const group = groups.at(-1);
    heldBytes += run.longestBytes;
    if (group && (group.length < 2 || (group.length < MERGE_WIDTH && heldBytes <= memoryBytes)))
      group.push(run);
    else {
      groups.push([run]);
      heldBytes = run.longestBytes;
    }
  }
  return groups;
}
