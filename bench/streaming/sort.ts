import { execFileSync } from 'node:child_process';
import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { seededBytes } from '#client/jobs/random-bytes';
import { EXECUTABLE } from '#common/installation';
import { cpuSeconds } from '../rig/process-use.ts';
import { summarize } from '../runner/result.ts';
import type { Measure } from '../runner/run.ts';

const MEMORY_MIB = 200;
const LINE_BYTES = 100;
const BLOCK_BYTES = 10_000 * LINE_BYTES;

function generate(path: string, sizeMib: number): void {
  const random = seededBytes(1);
  rmSync(path, { force: true });
  for (let written = 0; written < sizeMib * 2 ** 20; written += BLOCK_BYTES) {
    const block = Buffer.from(random((BLOCK_BYTES * 3) / 4).toString('base64'));
    for (let end = LINE_BYTES; end <= block.length; end += LINE_BYTES) block[end - 1] = 0x0a;
    appendFileSync(path, block);
  }
}

function timed(output: string, program: string, args: string[]): Record<'wall' | 'CPU', number> {
  rmSync(output, { force: true });
  execFileSync('sync');
  const [started, cpuBefore] = [performance.now(), cpuSeconds([process.pid])];
  execFileSync(program, [...args, '-o', output], { env: { ...process.env, LC_ALL: 'C' } });
  return { wall: (performance.now() - started) / 1000, CPU: cpuSeconds([process.pid]) - cpuBefore };
}

/** `shoal sort` runs beside GNU sort: with no options, and then with the same memory on ten times that memory. */
export const sort: Measure = ({ folder, rounds }) => {
  const [input, theirs, ours] = [join(folder, 'input'), join(folder, 'theirs'), join(folder, 'ours')];
  const cases = [
    { sizeMib: MEMORY_MIB, gnu: [], shoal: [] },
    { sizeMib: 10 * MEMORY_MIB, gnu: [`--buffer-size=${MEMORY_MIB}M`], shoal: [`--memory=${MEMORY_MIB}m`] },
  ];
  const results = cases.flatMap(({ sizeMib, gnu, shoal }) => {
    generate(input, sizeMib);
    const samples = Array.from({ length: rounds }, () => {
      const baseline = timed(theirs, 'sort', [...gnu, input]);
      const value = timed(ours, process.execPath, [EXECUTABLE, 'sort', ...shoal, input]);
      execFileSync('cmp', [theirs, ours]);
      return { value, baseline };
    });
    return (['wall', 'CPU'] as const).map((clock) =>
      summarize(
        {
          id: `sort-${sizeMib}-${clock}`,
          title: `Sort ${sizeMib.toLocaleString('en')} MiB: ${clock}`,
          unit: 's',
          better: 'lower',
          against: 'GNU sort',
          target: clock === 'CPU' ? 3 : undefined,
        },
        samples.map(({ value, baseline }) => ({ value: value[clock], baseline: baseline[clock] })),
      ),
    );
  });
  return Promise.resolve(results);
};
