import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { spreadOf } from '../packages/cli/src/bench/result.ts';
import { wholeNumber } from '../test/support/whole-number.ts';

/** Gives a table. `folder` is temporary. */
export type Measure = (folder: string, rounds: number) => Promise<string>;

/** The command line of `npm run bench:NAME`, which prints the measures that are asked for. */
export async function runMeasures(
  name: string,
  all: Record<string, Measure>,
  defaultRounds: number,
): Promise<void> {
  const names = Object.keys(all);
  const { measures, rounds } = new Command(`npm run bench:${name} --`)
    .addOption(new Option('--measures <measure...>', 'what to measure').choices(names).default(names, 'all'))
    .option(
      '--rounds <count>',
      'of each measure that has them',
      (text) => Math.max(1, wholeNumber(text)),
      defaultRounds,
    )
    .parse()
    .opts<{ measures: string[]; rounds: number }>();
  const folder = mkdtempSync(join(tmpdir(), 'shoal-bench-'));
  try {
    for (const measure of measures) console.log(`${await all[measure]!(folder, rounds)}\n`);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export function median(values: readonly number[]): number {
  return spreadOf(values)!.median;
}

export function percentile(values: readonly number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1]!;
}

/** Of the files directly in a folder, which may come and go. */
export function mebibytesIn(folder: string): string {
  const sizes = readdirSync(folder).map(
    (name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0,
  );
  return (sizes.reduce((sum, size) => sum + size, 0) / 2 ** 20).toFixed(1);
}
