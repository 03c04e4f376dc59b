import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { INSTALLATION } from '#common/installation';
import { printWarnings } from '#common/terminal/plain-text';
import { withMasterOptions } from '../admin/master-connection.ts';
import { loadFromFlags, type SettingsFlags } from '../options/settings.ts';
import { findExistingDefaults, isPiped } from './existing-defaults.ts';
import { mergeProperties } from './merge.ts';
import { addressWarnings, credentialWarnings, formatProperty, sparkProperties } from './properties.ts';

export const BUILT_JAR = join(INSTALLATION, 'spark', 'target', 'shoal-spark.jar');
const UNKNOWN_DESTINATION =
  'these lines replace any extraClassPath in the file that they are added to: name it with --defaults, or set SPARK_HOME';

export function sparkConfCommand(): Command {
  return withMasterOptions(new Command('spark-conf'))
    .description('print the lines that make Spark use Shoal, ready for spark-defaults.conf')
    .option('--jar <path>', "where Spark's hosts have the plugin (default: spark/target/shoal-spark.jar)")
    .option(
      '--defaults <file>',
      'the spark-defaults.conf whose entries are kept (default: the one appended to)',
    )
    .action(printSparkConf);
}

function printSparkConf(flags: SettingsFlags & { jar?: string; defaults?: string }): void {
  const { settings, warnings } = loadFromFlags('tool', flags);
  const { jar, warning } = chooseJar(flags.jar);
  const existing = findExistingDefaults(flags.defaults);
  const wanted = sparkProperties(settings, jar);
  const merged = existing ? mergeProperties(wanted, existing) : { properties: wanted, warnings: [] };
  printWarnings([
    ...warnings,
    ...addressWarnings(settings['master.address']),
    ...credentialWarnings(settings),
    ...(warning ? [warning] : []),
    ...merged.warnings,
    ...(jar && !existing && isPiped() ? [UNKNOWN_DESTINATION] : []),
  ]);
  console.log((existing?.lineBreaks ?? '') + merged.properties.map(formatProperty).join('\n'));
}

/** A jar that is named is used even if it is not here, since it need only be on Spark's hosts. */
function chooseJar(named: string | undefined): { jar?: string; warning?: string } {
  const jar = named ? resolve(named) : BUILT_JAR;
  if (statSync(jar, { throwIfNoEntry: false })?.isFile()) return { jar };
  if (named)
    return { jar, warning: `there is no jar at ${jar} here: it must be there on each of Spark's hosts` };
  return {
    warning:
      `${jar} is not built, so the class path is left out. ` +
      'Run "npm run build:spark" in a checkout, or name the jar with --jar',
  };
}
