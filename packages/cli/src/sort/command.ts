import { Command } from 'commander';
import { CLIENT_KEYS } from '#common/settings/client-keys';
import { CLIENT_SECURITY_KEYS, type Key, KEYS, textOf } from '#common/settings/keys';
import { integer, size } from '#common/settings/value-types';
import { runInterruptible } from '../jobs/interrupt.ts';
import { parsedAs } from '../jobs/option-types.ts';
import {
  loadFromFlags,
  printWarnings,
  withSettingsOptions,
  type SettingsFlags,
} from '../settings-options.ts';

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
      'task processes (default: one per core, up to 8)',
      parsedAs(integer(1, MAX_TASKS)),
    );
  return withSettingsOptions(command).action(async (files: string[], flags: SortFlags) => {
    const { output, master, tasks, memory: memoryBytes } = flags;
    const inputs = files.length > 0 ? files : ['-'];
    const config = clientConfig(flags);
    const { sortFiles } = await import('./sort-files.ts');
    await runInterruptible((signal) =>
      sortFiles({ inputs, output, master, tasks, memoryBytes, config, signal }),
    );
  });
}

/** The client keys that the flags choose. A file may hold a daemon's keys too, but `--set` should not. */
function clientConfig(flags: SortFlags): Record<string, string> {
  const { settings, sources, warnings } = loadFromFlags('client', flags);
  const chosen = KEYS.filter((key) => sources[key] !== 'default');
  // A cluster that the command starts for itself has no secret and no TLS.
  const isTaken = (key: Key): boolean =>
    key in CLIENT_KEYS || (flags.master !== undefined && CLIENT_SECURITY_KEYS.includes(key));
  const ignored = chosen
    .filter((key) => sources[key] === 'config' && !isTaken(key))
    .filter((key) => flags.master === undefined || !/^master\.(address|host|port)$/.test(key));
  if (ignored.length > 0) {
    warnings.push(`sort takes only client settings and --master, and ignores rss.${ignored.join(', rss.')}`);
  }
  printWarnings(warnings);
  const config = chosen.filter(isTaken).map((key) => [`rss.${key}`, textOf(settings, key)] as const);
  return Object.fromEntries(flags.master === undefined ? [...config, ['rss.tls.enabled', 'false']] : config);
}
