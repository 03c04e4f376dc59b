// Each reduce leaves its lines in a file, as a sorted run. A merge of those puts the whole output in the order of its keys.
import { stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sum } from '#common/collections';
import { KIB } from '#common/protocol/limits';
import { checkAborted } from '#common/runtime/waiting';
import { Progress } from '#common/terminal/progress';
import { KEYS_AND_VALUES, view } from '../../keyed/layout.ts';
import { mergeRuns } from '../../keyed/merge.ts';
import { type Extent, SpillFile } from '../../keyed/spill-file.ts';

const BLOCK_BYTES = 128 * KIB;

const pathOf = (scratch: string, partition: number): string => join(scratch, `result-${partition}`);

/** Each record's value is a line with its newline. A second attempt replaces the file of the first. */
export async function writeResults(
  scratch: string,
  partition: number,
  records: AsyncIterable<Uint8Array[]>,
): Promise<void> {
  await using file = await SpillFile.named(pathOf(scratch, partition), 'w');
  await file.addRun(records, BLOCK_BYTES);
}

export async function mergeResults(
  scratch: string,
  partitions: number,
  target: string,
  signal: AbortSignal,
): Promise<void> {
  const runs: Extent[] = [];
  using progress = new Progress();
  async function* text(): AsyncGenerator<Buffer, void> {
    const filled = runs.filter(({ to }) => to > 0);
    for await (const records of mergeRuns(filled, KEYS_AND_VALUES, BLOCK_BYTES)) {
      checkAborted(signal);
      // The length before each record is left out, so the bar stops a little short.
      progress.advance(sum(records, ({ length }) => length));
      yield Buffer.concat(
        records.map((one) => view(one, KEYS_AND_VALUES.keyEnd(one, 0, one.length), one.length)),
      );
    }
  }
  try {
    for (let partition = 0; partition < partitions; partition++) {
      const path = pathOf(scratch, partition);
      runs.push({ from: 0, to: (await stat(path)).size, file: await SpillFile.named(path, 'r') });
    }
    progress.begin(
      'writing',
      sum(runs, ({ to }) => to),
    );
    await writeFile(target, text(), { flag: 'r+' });
  } finally {
    await Promise.all(runs.map(({ file }) => file[Symbol.asyncDispose]()));
  }
}
