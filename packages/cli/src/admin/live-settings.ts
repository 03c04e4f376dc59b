import type { Command } from 'commander';
import { ShoalError } from '#common/errors';
import { describeBytes } from '#common/quota';
import { size } from '#common/settings/value-types';
import { adminCommand, type AdminFlags, printAnswer } from './master-connection.ts';
import { logLevels } from '#common/control/admin-calls';
import { formatTable } from '#common/terminal/table';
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
        (one) => [TABLES.settings([one]), ...explainUnit(value, one.value)].join('\n'),
      );
    });
}

/** A bare number is bytes for most keys, and gibibytes for the watermark. The master writes a size with its unit. */
function explainUnit(typed = '', understood: string): string[] {
  const bytes = /^[\d.]+$/.test(typed.trim()) && /[a-z]$/.test(understood) && size().parse(understood);
  return bytes ? [`${typed.trim()} has no unit, and was taken as ${describeBytes(bytes)}.`] : [];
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
