import { Command } from 'commander';
import type { Settings } from '#common/settings/index';
import { DECLARATIONS, type Key, KEYS } from '#common/settings/keys';
import {
  loadFromFlags,
  printWarnings,
  type SettingsFlags,
  withSettingsOptions,
} from '../settings-options.ts';
import { formatTable } from './table.ts';

export function configCommand(): Command {
  return withSettingsOptions(new Command('config'))
    .description('check the settings, and print each value with its source')
    .option('--json', 'print { key: { value, source } }, with sizes in bytes and durations in milliseconds')
    .action(printConfig);
}

function printConfig(flags: SettingsFlags & { json?: boolean }): void {
  const { settings, sources, warnings } = loadFromFlags('tool', flags);
  printWarnings(warnings);
  const keys = KEYS.toSorted();
  if (flags.json) {
    const entries = keys.map((key) => [
      `rss.${key}`,
      { value: jsonValue(settings, key), source: sources[key] },
    ]);
    console.log(JSON.stringify(Object.fromEntries(entries), undefined, 2));
  } else {
    const rows = keys.map((key) => [`rss.${key}`, textValue(settings, key), sources[key]]);
    console.log(formatTable(['KEY', 'VALUE', 'SOURCE'], rows));
  }
}

function textValue(settings: Settings, key: Key): string {
  return settings[key] === undefined ? '(none)' : DECLARATIONS[key].type.format(settings[key]);
}

function jsonValue(settings: Settings, key: Key): unknown {
  return key === 'master.address' ? textValue(settings, key) : (settings[key] ?? null);
}
