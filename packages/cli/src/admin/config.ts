import { Command } from 'commander';
import { formatAddress } from '#common/address';
import { addressKeyOf } from '#common/settings/ha-group';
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

interface Row {
  readonly key: string;
  readonly text: string;
  readonly value: unknown;
  readonly source: string;
}

function printConfig(flags: SettingsFlags & { json?: boolean }): void {
  const { settings, sources, warnings } = loadFromFlags('tool', flags);
  printWarnings(warnings);
  const declared = KEYS.map((key) => ({
    key: `rss.${key}`,
    text: textValue(settings, key),
    value: jsonValue(settings, key),
    source: sources[key],
  }));
  const rows = [...declared, ...nodeRows(settings)].sort((a, b) => (a.key < b.key ? -1 : 1));
  if (flags.json) {
    const entries = rows.map(({ key, value, source }) => [key, { value, source }]);
    console.log(JSON.stringify(Object.fromEntries(entries), undefined, 2));
  } else {
    console.log(
      formatTable(
        ['KEY', 'VALUE', 'SOURCE'],
        rows.map(({ key, text, source }) => [key, text, source]),
      ),
    );
  }
}

/** The keys whose names hold the group's id. */
function nodeRows({ ha }: Settings): Row[] {
  if (!ha?.nodesSource) return [];
  const ids = ha.nodes.map(({ id }) => id);
  const addresses = ha.nodes.map((node) => {
    const text = formatAddress(node.address);
    return { key: addressKeyOf(ha, node), text, value: text, source: node.source };
  });
  return [
    { key: `rss.ha.nodes.${ha.serviceId}`, text: ids.join(), value: ids, source: ha.nodesSource },
    ...addresses,
  ];
}

function textValue(settings: Settings, key: Key): string {
  return settings[key] === undefined ? '(none)' : DECLARATIONS[key].type.format(settings[key]);
}

function jsonValue(settings: Settings, key: Key): unknown {
  const hidden = DECLARATIONS[key].type.confidential && settings[key] !== undefined;
  return hidden || key === 'master.address' ? textValue(settings, key) : (settings[key] ?? null);
}
