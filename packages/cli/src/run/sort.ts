import { Command } from 'commander';
import { integer, size } from '#common/settings/value-types';
import { clientConfig } from '../options/client-config.ts';
import { runInterruptible } from '#common/terminal/interrupt';
import { parsedAs } from '#common/terminal/option-types';
import { withSettingsOptions, type SettingsFlags } from '../options/settings.ts';

const MAX_TASKS = 256;

interface SortFlags extends SettingsFlags {
  readonly output: string;
  readonly tasks?: number;
  readonly memory?: number;
}

export function sortCommand(): Command {
  const command = new Command('sort')
    .description('sort the lines of files through a shuffle, exactly as LC_ALL=C sort does')
    .argument('[file...]', 'files to sort; none, or -, is standard input')
    .option('-o, --output <out>', 'replaced only on success; may be an input, or - for standard output', '-')
    .option('--master <address>', 'the cluster to use (default: start one, and remove it afterwards)')
    .option('--memory <size>', 'for buffers, in all (default: 96m for each process)', parsedAs(size()))
    .option(
      '--tasks <count>',
      'task processes (default: one for each 256m of input, up to the cores and 8)',
      parsedAs(integer(1, MAX_TASKS)),
    );
  return withSettingsOptions(command).action(async (files: string[], flags: SortFlags) => {
    const { output, master, tasks, memory: memoryBytes } = flags;
    const inputs = files.length > 0 ? files : ['-'];
    const config = clientConfig('sort', flags);
    const { sortFiles } = await import('#client/jobs/sort/sort-files');
    const { startLocalCluster: startCluster } = await import('#daemon/local/index');
    await runInterruptible((signal) =>
      sortFiles({ inputs, output, master, tasks, memoryBytes, config, signal, startCluster }),
    );
  });
}
