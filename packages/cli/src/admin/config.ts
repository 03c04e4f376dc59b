import { Command, Option } from 'commander';
import { formatAddress } from '#common/address';
import { addressKeyOf } from '#common/settings/ha-group';
import { DECLARATIONS, type Key, KEYS, type Settings } from '#common/settings/keys';
import { examineSettings, type LoadedSettings } from '#common/settings/load';
import { Problems } from '#common/settings/problems';
import { plainText, printWarnings } from '#common/terminal/plain-text';
import { formatTable } from '#common/terminal/table';
import { checkSettings } from '#daemon/check-settings';
import { loadOptionsOf, type SettingsFlags, withSettingsOptions } from '../options/settings.ts';

const ROLES = ['both', 'master', 'worker', 'client'] as const;

type ConfigFlags = SettingsFlags & { readonly json?: boolean; readonly role: (typeof ROLES)[number] };

export function configCommand(): Command {
  return withSettingsOptions(new Command('config'))
    .description('check the settings as the daemons do, and print each value with its source')
    .addOption(new Option('--role <role>', 'what this host runs').choices(ROLES).default('both'))
    .option('--json', 'print { key: { value, source } }, with sizes in bytes and durations in milliseconds')
    .action(checkAndPrint);
}

interface Row {
  readonly key: string;
  readonly text: string;
  readonly value: unknown;
  readonly source: string;
}

async function checkAndPrint(flags: ConfigFlags): Promise<void> {
  const problems = new Problems();
  const views = await examine(flags, problems);
  const errors = problems.all;
  // What stops a master may be only a warning to a worker.
  const warnings = new Set(views.flatMap((view) => view.warnings));
  printWarnings([...warnings].filter((warning) => !errors.some((error) => warning.includes(error))));
  for (const error of errors) console.error(`shoal: ${plainText(error)}`);
  if (errors.length > 0) process.exitCode = 1;
  else printConfig(views.at(-1)!, flags);
}

/** A worker's view comes last, since it alone has looked for the disks. */
async function examine(flags: ConfigFlags, problems: Problems): Promise<LoadedSettings[]> {
  const { role } = flags;
  if (role === 'client') return [examineSettings(loadOptionsOf(role, flags), problems)];
  const views = [];
  for (const daemon of role === 'both' ? (['master', 'worker'] as const) : [role])
    views.push(await checkSettings(loadOptionsOf(daemon, flags), problems));
  // Only a host that is known to run a master must be found among the masters.
  if (role === 'master' && problems.all.length === 0) {
    const { checkOwnNode } = await import('#master/ha/own-node');
    await checkOwnNode(views[0]!.settings).catch(problems.note.bind(problems));
  }
  return views;
}

function printConfig({ settings, sources }: LoadedSettings, flags: ConfigFlags): void {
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
