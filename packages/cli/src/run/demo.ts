import { open, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from '@node-rs/crc32';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { explainingFailure } from '#common/runtime/file-error';
import { runInterruptible } from '#common/terminal/interrupt';
import { seededBytes } from '#client/jobs/random-bytes';
import { scratchDirectory } from '#common/runtime/temporary-path';
import { startLocalCluster } from '#daemon/local/index';
import { NEWLINE, readLineBlocks } from '#client/jobs/files/line-reader';
import { sortFiles } from '#client/jobs/sort/sort-files';

const LINE_BYTES = 100;
const LINES_PER_BLOCK = 10_000;
const BLOCKS = 100;

/** Starts a master and two workers, sorts generated lines through them, checks the result, prints the rate. */
export async function runDemo(): Promise<void> {
  await runInterruptible(async (signal) => {
    using scratch = await scratchDirectory('demo');
    const input = join(scratch.path, 'random.txt');
    const output = join(scratch.path, 'sorted.txt');
    await explainingFailure(`write ${input}`, () => generateLines(input));
    await using cluster = await startLocalCluster({ workers: 2 });
    process.stderr.write(`Started a master at ${cluster.address} and two workers.\n`);

    const startMs = performance.now();
    await sortFiles({
      inputs: [input],
      output,
      master: cluster.address,
      config: { 'rss.tls.enabled': 'false' },
      signal,
      startCluster: startLocalCluster,
    });
    const seconds = (performance.now() - startMs) / 1000;

    const [before, after] = [await summarize(input), await summarize(output)];
    if (!after.ordered) throw new ShoalError('INTERNAL', 'the output of the sort is out of order');
    if (after.lines !== before.lines || after.checksum !== before.checksum) {
      throw new ShoalError('INTERNAL', 'the output of the sort does not hold the lines of its input');
    }
    const mebibytes = (after.lines * LINE_BYTES) / MIB;
    process.stdout.write(
      `Sorted ${after.lines.toLocaleString('en')} lines (${mebibytes.toFixed(0)} MiB) in ` +
        `${seconds.toFixed(1)} s, with two copies: ${(mebibytes / seconds).toFixed(1)} MiB/s.\n` +
        'Checked: the output is in order and holds the same lines.\n',
    );
  });
}

async function generateLines(path: string): Promise<void> {
  const random = seededBytes(1);
  const file = await open(path, 'w');
  try {
    for (let count = 0; count < BLOCKS; count++) {
      const block = Buffer.from(random((LINES_PER_BLOCK * LINE_BYTES * 3) / 4).toString('base64'));
      for (let end = LINE_BYTES; end <= block.length; end += LINE_BYTES) block[end - 1] = NEWLINE;
      await file.appendFile(block);
    }
  } finally {
    await file.close();
  }
}

/** The checksum is a sum over lines, so it does not depend on their order. */
async function summarize(path: string): Promise<{ lines: number; checksum: number; ordered: boolean }> {
  const file = { name: path, path, sizeBytes: (await stat(path)).size };
  const limits = { blockBytes: MIB, maxLineBytes: MIB };
  const summary = { lines: 0, checksum: 0, ordered: true };
  let previous = '';
  for await (const block of readLineBlocks({ file, from: 0, to: file.sizeBytes }, limits)) {
    for (const line of block.toString('latin1', 0, block.length - 1).split('\n')) {
      summary.lines++;
      summary.checksum += crc32(line);
      summary.ordered &&= previous <= line;
      previous = line;
    }
  }
  return summary;
}
