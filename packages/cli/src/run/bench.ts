import { Command, Option } from 'commander';
import { type Part, PARTS } from '#bench/command/suite';
import { type ReportFlags, runAndReport, withReportOptions } from '#bench/runner/run';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { formatSize, size } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { clientConfig } from '../options/client-config.ts';
import { type SettingsFlags, withSettingsOptions } from '../options/settings.ts';

interface BenchFlags extends SettingsFlags, ReportFlags {
  readonly quick?: boolean;
  readonly size?: number;
  readonly only?: Part[];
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
    .option('--master <address>', 'measure this cluster, with the parts that need no daemons of their own');
  return withSettingsOptions(withReportOptions(command, 7)).action(run);
}

async function run(flags: BenchFlags): Promise<void> {
  const { quick = false, master } = flags;
  if (!master && (flags.set ?? flags.conf ?? flags.propertiesFile))
    throw new ShoalError('INVALID_ARGUMENT', 'settings are for --master: the targets are for the defaults');
  const { size: sizeBytes = (quick ? 64 : 2048) * MIB, rounds = quick ? 2 : 7 } = flags;
  const given = master === undefined ? undefined : { master, config: clientConfig('bench', flags) };
  const where = given ? ', on the given cluster' : '';
  const caption = `Each has ${formatSize(sizeBytes)}${where}.${quick ? ' A quick run is too small to be held to the targets.' : ''}`;
  const { runBench } = await import('#bench/command/main');
  await runAndReport(flags, { sizeBytes, rounds, quick, ownCluster: !master }, caption, (run) =>
    runBench(run, { sizeBytes, quick, given }, flags.only),
  );
}
