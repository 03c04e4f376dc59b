import { execFileSync } from 'node:child_process';
import { appendFileSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { seededBytes } from '#client/jobs/random-bytes';
import { EXECUTABLE } from '#common/installation';
import { summarize } from '../runner/result.ts';
import type { Measure } from '../runner/run.ts';

const MEMORY_MIB = 200;
const LINE_BYTES = 100;
const BLOCK_BYTES = 10_000 * LINE_BYTES;

function generate(path: string): void {
  const random = seededBytes(1);
  for (let written = 0; written < 10 * MEMORY_MIB * 2 ** 20; written += BLOCK_BYTES) {
    const block = Buffer.from(random((BLOCK_BYTES * 3) / 4).toString('base64'));
    for (let end = LINE_BYTES; end <= block.length; end += LINE_BYTES) block[end - 1] = 0x0a;
    appendFileSync(path, block);
  }
}

/** `shoal sort` beside GNU sort, with the same memory and cores, on ten times that memory. */
export const sort: Measure = ({ folder, rounds }) => {
  const [input, theirs, ours] = ['input', 'theirs', 'ours'].map((name) => join(folder, name)) as [
    string,
    string,
    string,
  ];
  generate(input);
  const cores = availableParallelism();
  const seconds = (output: string, program: string, args: string[]): number => {
    rmSync(output, { force: true });
    execFileSync('sync');
    const started = performance.now();
    execFileSync(program, [...args, input, '-o', output], { env: { ...process.env, LC_ALL: 'C' } });
    return (performance.now() - started) / 1000;
  };
  const samples = Array.from({ length: rounds }, () => {
    const gnu = seconds(theirs, 'sort', [`--buffer-size=${MEMORY_MIB}M`, `--parallel=${cores}`]);
    const shoal = seconds(ours, process.execPath, [
      EXECUTABLE,
      'sort',
      `--memory=${MEMORY_MIB}m`,
      `--tasks=${cores}`,
    ]);
    execFileSync('cmp', [theirs, ours]);
    return { value: shoal, baseline: gnu };
  });
  return Promise.resolve([
    summarize(
      { id: 'sort', title: 'Sort 2 GB', unit: 's', better: 'lower', against: 'GNU sort', target: 1.5 },
      samples,
    ),
  ]);
};
