import { Command, Option } from 'commander';
import { MIB } from '#common/protocol/limits';
import { integer, size } from '#common/settings/value-types';
import { runInterruptible } from '../jobs/interrupt.ts';
import { parsedAs } from '../jobs/option-types.ts';

interface BenchFlags {
  readonly json?: boolean;
  readonly size: number;
  readonly rounds: number;
}

export function benchCommand(): Command {
  const sizeOption = new Option('--size <size>', 'data per round, which needs as much room in $TMPDIR')
    .argParser(parsedAs(size({ min: MIB })))
    .default(2048 * MIB, '2g');
  return new Command('bench')
    .description('measure speed against a C baseline, and memory against its budgets')
    .option('--json', 'print JSON')
    .addOption(sizeOption)
    .option('--rounds <count>', 'timed rounds after the warm-up', parsedAs(integer(1, 1000)), 7)
    .action(async (flags: BenchFlags) => {
      const { runBench } = await import('./run-bench.ts');
      const { formatReport } = await import('./report.ts');
      await runInterruptible(async (signal) => {
        const report = await runBench({ sizeBytes: flags.size, rounds: flags.rounds, signal });
        console.log(flags.json ? JSON.stringify(report, undefined, 2) : formatReport(report));
      });
    });
}
