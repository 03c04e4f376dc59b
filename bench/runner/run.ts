import { mkdir, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { ShoalError } from '#common/errors';
import { VERSION } from '#common/installation';
import { explainingFailure } from '#common/runtime/file-error';
import { scratchDirectory } from '#common/runtime/temporary-path';
import { integer } from '#common/settings/value-types';
import { runInterruptible } from '#common/terminal/interrupt';
import { parsedAs } from '#common/terminal/option-types';
import { Progress } from '#common/terminal/progress';
import { chartsOf } from './charts.ts';
import { compare, readEarlier } from './compare.ts';
import { formatReport } from './report.ts';
import type { Cell, Report, Result } from './result.ts';

/** What the runner gives every measure. */
export interface Run {
  readonly rounds: number;
  /** A temporary folder, which goes when the run ends. */
  readonly folder: string;
  readonly progress: Progress;
  readonly signal: AbortSignal;
}

export type Measure<R = Run> = (run: R) => Promise<(Result | Cell)[]>;

export interface ReportFlags {
  readonly rounds?: number;
  readonly json?: boolean;
  readonly out?: string;
  readonly compare?: string;
}

/** Adds the options that every benchmark has. */
export function withReportOptions(command: Command, defaultRounds: number): Command {
  return command
    .option(
      '--rounds <count>',
      `timed rounds after the warm-up (default: ${defaultRounds})`,
      parsedAs(integer(1, 1000)),
    )
    .option('--json', 'print JSON, with every sample')
    .option('--out <folder>', 'also write report.json and SVG charts there')
    .option('--compare <file>', 'an earlier report.json; a regression makes the exit code 1');
}

/** Runs `measure`, and prints, saves and compares its report as the flags ask. */
export async function runAndReport(
  flags: ReportFlags,
  workload: Report['workload'],
  caption: string,
  measure: Measure,
): Promise<void> {
  const { out } = flags;
  const earlier = flags.compare === undefined ? undefined : readEarlier(flags.compare, workload);
  if (out) await explainingFailure(`create ${out}`, () => mkdir(out, { recursive: true }));
  // The targets are stated for default settings, and the SDK would pick up these variables.
  for (const name of Object.keys(process.env))
    if (name.startsWith('RSS_')) Reflect.deleteProperty(process.env, name);

  await runInterruptible(async (signal) => {
    const report = await measureAll(workload, measure, signal);
    const changes = earlier ? compare(earlier, report) : [];
    const json = JSON.stringify({ ...report, changes }, undefined, 2);
    console.log(flags.json ? json : formatReport(report, changes, caption));
    const files: Record<string, string> = out ? { 'report.json': `${json}\n`, ...chartsOf(report) } : {};
    for (const [name, content] of Object.entries(files)) await writeFile(join(out!, name), content);
    const regressed = changes.filter(({ verdict }) => verdict === 'regressed').map(({ id }) => id);
    if (regressed.length > 0)
      throw new ShoalError('CONFLICT', `worse than in ${flags.compare}: ${regressed.join(', ')}`);
  });
}

async function measureAll(
  workload: Report['workload'],
  measure: Measure,
  signal: AbortSignal,
): Promise<Report> {
  using scratch = await scratchDirectory('bench');
  using progress = new Progress();
  const found = await measure({ rounds: workload.rounds, folder: scratch.path, progress, signal });
  const cpu = cpus()[0]?.model ?? 'unknown';
  return {
    version: VERSION,
    machine: { cpu, cores: availableParallelism(), platform: process.platform, node: process.version },
    workload,
    results: found.filter((one) => 'id' in one),
    matrix: found.filter((one) => 'locality' in one),
  };
}

/** Runs the named measures one after another. */
export async function inTurn<R extends Run>(
  run: R,
  all: Record<string, Measure<R>>,
  names: readonly string[],
): ReturnType<Measure> {
  const found = [];
  for (const name of names) {
    run.progress.begin(name, 1);
    found.push(...(await all[name]!(run)));
  }
  return found;
}

/** Runs a warm-up, in which every byte is compared, and then the rounds that count. */
export async function inRounds<T>(
  { rounds, progress, signal }: Run,
  round: (isWarmUp: boolean) => Promise<T>,
): Promise<T[]> {
  const kept: T[] = [];
  for (let index = 0; index <= rounds; index++) {
    signal.throwIfAborted();
    const outcome = await round(index === 0);
    if (index > 0) kept.push(outcome);
    progress.advance(1 / (rounds + 1));
  }
  return kept;
}

/** This is the whole command line of `npm run bench:SUITE`. */
export async function runSuite(
  suite: string,
  all: Record<string, Measure>,
  defaultRounds: number,
): Promise<void> {
  const names = Object.keys(all);
  const flags = withReportOptions(new Command(`npm run bench:${suite} --`), defaultRounds)
    .addOption(new Option('--measures <measure...>', 'what to measure').choices(names).default(names, 'all'))
    .parse()
    .opts<ReportFlags & { measures: string[] }>();
  await runAndReport(flags, { suite, rounds: flags.rounds ?? defaultRounds }, '', (run) =>
    inTurn(run, all, flags.measures),
  );
}
