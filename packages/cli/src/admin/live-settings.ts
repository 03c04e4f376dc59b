import type { Command } from 'commander';
import { ShoalError } from '#common/errors';
import { adminCommand, type AdminFlags, printAnswer } from './master-connection.ts';
import { logLevels } from './requests.ts';
import { formatTable } from './table.ts';
import { TABLES } from './tables.ts';

type Flags = AdminFlags & { readonly reset?: boolean };

const RESET = "go back to each daemon's own";

export function setCommand(): Command {
  return adminCommand('set', 'change a dynamic setting in the whole running cluster')
    .argument('<key>', 'such as rss.worker.repair.rate, or KEY=VALUE')
    .argument('[value]')
    .option('--reset', RESET)
    .action((typed: string, given: string | undefined, flags: Flags) => {
      const [, key = typed, value = given] = (given === undefined && /^(.*?)=(.*)$/s.exec(typed)) || [];
      if ((value === undefined) !== Boolean(flags.reset))
        throw new ShoalError('INVALID_ARGUMENT', 'give either a value or --reset');
      return printAnswer(
        flags,
        (master) => master.call('SetSetting', { key, value }),
        (one) => TABLES.settings([one]),
      );
    });
}

export function logLevelCommand(): Command {
  return adminCommand('log-level', "show or change the modules' log levels in the whole running cluster")
    .argument('[rule...]', "such as 'worker.storage.*=debug'; they replace all earlier ones")
    .option('--reset', RESET)
    .action((rules: string[], flags: Flags) => {
      if (flags.reset && rules.length > 0)
        throw new ShoalError('INVALID_ARGUMENT', 'give either rules or --reset');
      return printAnswer(
        flags,
        (master) => logLevels(master, flags.reset || rules.length > 0 ? rules.join() : undefined),
        ({ modules }) =>
          formatTable(
            ['MODULE', 'LEVEL'],
            Object.entries(modules).map(([name, level]) => [name, level ?? 'as --log-level']),
          ),
      );
    });
}
