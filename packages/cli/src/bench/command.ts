import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { integer, size } from '#common/settings/value-types';
import { explainingFailure } from '../jobs/file-error.ts';
import { clientConfig } from '../jobs/client-config.ts';
import { runInterruptible } from '../jobs/interrupt.ts';
import { parsedAs } from '../jobs/option-types.ts';
import { type SettingsFlags, withSettingsOptions } from '../settings-options.ts';
import { chartsOf } from './charts.ts';
import { compare, readEarlier } from './compare.ts';
import { formatReport } from './report.ts';
import { PARTS, type Part } from './suite.ts';

interface BenchFlags extends SettingsFlags {
  readonly json?: boolean;
  readonly quick?: boolean;
  readonly size?: number;
  readonly rounds?: number;
  readonly only?: Part[];
  readonly out?: string;
  readonly compare?: string;
}

export function benchCommand(): Command {
  const command = new Command('bench')
    .description('certify a release: speed against baselines, and memory against budgets')
    .option('--quick', 'a small run of about two minutes, in place of 20 to 30')
    .addOption(new Option('--only <part...>', 'these parts alone').choices(PARTS))
    .option(
      '--size <size>',
      'data a round (default: 2g); the scale part needs ten times that in $TMPDIR',
      parsedAs(size({ min: MIB })),
    )
    .option('--rounds <count>', 'timed rounds after the warm-up (default: 7)', parsedAs(integer(1, 1000)))
    .option('--master <address>', 'measure this cluster, with the parts that need no daemons of their own')
    .option('--json', 'print JSON')
    .option('--out <folder>', 'also write report.json and SVG charts there')
    .option('--compare <file>', 'an earlier report.json; a regression makes the exit code 1');
  return withSettingsOptions(command).action(run);
}

async function run(flags: BenchFlags): Promise<void> {
  const { quick = false, master, out } = flags;
  if (!master && (flags.set ?? flags.conf ?? flags.propertiesFile))
    throw new ShoalError('INVALID_ARGUMENT', 'settings are for --master: the targets are for the defaults');
  const { size: sizeBytes = (quick ? 64 : 2048) * MIB, rounds = quick ? 2 : 7 } = flags;
  const workload = { sizeBytes, rounds, quick, ownCluster: !master };
  const earlier = flags.compare === undefined ? undefined : readEarlier(flags.compare, workload);
  const given = master === undefined ? undefined : { master, config: clientConfig('bench', flags) };
  if (out)
    await explainingFailure(`create ${out}`, () => Promise.resolve(mkdirSync(out, { recursive: true })));
  const { runBench } = await import('./run-bench.ts');
  await runInterruptible(async (signal) => {
    const report = await runBench({ ...workload, given, signal }, flags.only);
    const changes = earlier ? compare(earlier, report) : [];
    const json = JSON.stringify({ ...report, changes }, undefined, 2);
    console.log(flags.json ? json : formatReport(report, changes));
    const files: Record<string, string> = out ? { 'report.json': `${json}\n`, ...chartsOf(report) } : {};
    for (const [name, content] of Object.entries(files)) writeFileSync(join(out!, name), content);
    const regressed = changes.filter(({ verdict }) => verdict === 'regressed').map(({ id }) => id);
    if (regressed.length > 0)
      throw new ShoalError('CONFLICT', `worse than in ${flags.compare}: ${regressed.join(', ')}`);
  });
}
