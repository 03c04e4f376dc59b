import { type Command, InvalidArgumentError, Option } from 'commander';
import { ShoalError } from '#common/errors';
import { addresses } from '#common/settings/address-types';
import type { Role } from '#common/settings/keys';
import { type LoadedSettings, type LoadOptions, loadSettings } from '#common/settings/load';

export interface SettingsFlags {
  readonly conf?: string;
  readonly propertiesFile?: string;
  readonly set?: Record<string, string>;
  readonly master?: string;
}

export function withSettingsOptions(command: Command): Command {
  return command
    .option('--conf <file>', 'settings file (default: rss-defaults.conf or rss.yaml in $RSS_CONF_DIR)')
    .addOption(new Option('--properties-file <file>', 'the same as --conf').conflicts('conf'))
    .addOption(setOption());
}

export function setOption(): Option {
  return new Option('--set <key=value>', 'override a setting; may be repeated').argParser(collectSetting);
}

function collectSetting(text: string, earlier: Record<string, string> | undefined): Record<string, string> {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Expected KEY=VALUE, such as rss.worker.timeout=60s.');
  return { ...earlier, [text.slice(0, at).trim()]: text.slice(at + 1) };
}

export function loadFromFlags(role: Role, flags: SettingsFlags): LoadedSettings {
  return loadSettings(loadOptionsOf(role, flags));
}

export function loadOptionsOf<R extends Role>(
  role: R,
  { conf, propertiesFile, set, master }: SettingsFlags,
): LoadOptions & { role: R } {
  if (master !== undefined && !addresses.parse(master)) {
    const expected = `expected ${addresses.expected}, such as ${addresses.example}`;
    throw new ShoalError('INVALID_ARGUMENT', `"${master}" is not a master's address: ${expected}`);
  }
  const overrides = master === undefined ? set : { ...set, 'rss.master.address': master };
  return { role, confFile: conf ?? propertiesFile, overrides };
}
