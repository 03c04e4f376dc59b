// `npm run chaos`: faults against real processes, under jobs whose every record is checked.
import { randomInt } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { duration, integer } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { formatTable } from '#common/terminal/table';
import { FAULTS } from './faults.ts';
import { lacking, Rig } from './rig.ts';
import { type Findings, type Plan, runChaos, seconds } from './run.ts';
import type { Fault } from './scene.ts';

const DEFAULT_DURATION_MS = 120_000;

function milliseconds(text: string): number {
  const parsed = duration().parse(text);
  if (parsed === undefined) throw new InvalidArgumentError('Expected a duration with a unit, such as 10min.');
  return parsed;
}

function readPlan(): Plan {
  const program = new Command('npm run chaos --')
    .option('--duration <time>', 'start no fault after this long (default: 2min)', milliseconds)
    .option('--faults <count>', 'stop after this many faults', parsedAs(integer(0)))
    .option(
      '--seed <number>',
      'repeats the faults and the data, though not their timing',
      parsedAs(integer(0)),
    )
    .addOption(
      new Option('--kinds <kind...>', 'default: all that this machine allows').choices(
        FAULTS.map(({ name }) => name),
      ),
    )
    .parse();
  const flags = program.opts<{ duration?: number; faults?: number; seed?: number; kinds?: string[] }>();
  const possible = ({ name, needs }: Fault): boolean => {
    const lack = needs?.map(lacking).find(Boolean);
    if (lack && flags.kinds) program.error(`${name} needs ${lack}`);
    if (lack) console.error(`Leaving out ${name}, which needs ${lack}.`);
    return !lack;
  };
  return {
    seed: flags.seed ?? randomInt(1e9),
    kinds: FAULTS.filter(({ name }) => flags.kinds?.includes(name) ?? true).filter(possible),
    faults: flags.faults ?? Infinity,
    durationMs: flags.duration ?? (flags.faults === undefined ? DEFAULT_DURATION_MS : Infinity),
  };
}

function report({ stallsMs, shuffles, records }: Findings, elapsedMs: number): string {
  const rows = FAULTS.filter(({ name }) => stallsMs.has(name)).map(({ name }) => {
    const sorted = stallsMs.get(name)!.toSorted((a, b) => a - b);
    const median = (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
    return [name, sorted.length, seconds(median), seconds(sorted.at(-1)!)];
  });
  const faults = [...stallsMs.values()].flat().length;
  return [
    formatTable(['FAULT', 'COUNT', 'MEDIAN STALL', 'LONGEST STALL'], rows),
    "A fault's stall is the longest that one call or one read waited, until the cluster had healed.",
    `Passed: ${faults} faults in ${Math.round(elapsedMs / 1000)} s, ${shuffles} shuffles, ${records} records checked.`,
    'No record was wrong, no map was rerun, nothing hung, and pool, slots and files are back to zero.',
  ].join('\n');
}

function saveLogs({ cluster, masters }: Rig): string {
  const folder = mkdtempSync(join(tmpdir(), 'shoal-chaos-logs-'));
  masters.forEach(({ log }, index) => writeFileSync(join(folder, `master-${index}.log`), log));
  cluster.workers.forEach(({ log }, index) => writeFileSync(join(folder, `worker-${index}.log`), log));
  return folder;
}

const plan = readPlan();
console.log(`Seed ${plan.seed}`);
const rig = await Rig.start(new Set(plan.kinds.flatMap(({ needs }) => needs ?? [])));
try {
  const startedAt = performance.now();
  console.log(report(await runChaos(rig, plan), performance.now() - startedAt));
} catch (error) {
  console.error('\n', error);
  console.log(`Failed with seed ${plan.seed}. The daemons' logs are in ${saveLogs(rig)}`);
  process.exitCode = 1;
} finally {
  await rig.stop();
}
// After a failure, a fault or a job may still be waiting.
if (process.exitCode) process.exit();
