import type { Command } from 'commander';
import { isSettingName, knownKey, hintFor } from '#common/settings/recognize';

/** For these an empty value has a meaning. For others it is a variable that was not set, and would count as absent. */
const MAY_BE_EMPTY = ['--user', '--search'];
/** A later amount replaces an earlier, as in any command. Two files or names may each be meant to count. */
const AMOUNT = /<(size|count|duration|percent|level)>/;

/** Makes a usage error of each argument that the command would take and then not act on. */
export function refuseDroppedArguments(command: Command): void {
  const settings = new Map<string, string>();
  for (const option of command.options.filter(({ required }) => required)) {
    const flag = option.long!;
    let earlier: string | undefined;
    command.on(`option:${option.name()}`, (text: string) => {
      if (text === '' && !MAY_BE_EMPTY.includes(flag)) command.error(`${flag} is empty`);
      if (flag === '--set') noteSetting(command, text, settings);
      else if (!option.variadic && !AMOUNT.test(option.flags) && (earlier ??= text) !== text)
        command.error(`${flag} is given twice, as "${earlier}" and as "${text}"`);
    });
  }
  command.hook('preAction', (_, acting) => {
    if (acting === command) checkSettings(command, [...settings.keys()]);
  });
}

/** `settings` has the earlier ones, by name. */
function noteSetting(command: Command, text: string, settings: Map<string, string>): void {
  const at = text.indexOf('=');
  const [name, value] = [text.slice(0, at).trim(), text.slice(at + 1)];
  if ((settings.get(name) ?? value) !== value) command.error(`--set gives ${name} twice`);
  settings.set(name, value);
}

function checkSettings(command: Command, names: readonly string[]): void {
  const { master = command.name() === 'worker' ? command.args[0] : undefined, supervised } = command.opts<{
    master?: string;
    supervised?: boolean;
  }>();
  // A supervisor passes on a program's whole configuration, and the doctor lists unknown keys among its findings.
  if (supervised || command.name() === 'doctor') return;
  for (const [index, name] of names.entries()) {
    const key = knownKey(name);
    if (!isSettingName(name)) command.error(`--set: unknown setting ${name}; ${hintFor(name)}`);
    if (key && names.slice(0, index).some((other) => knownKey(other) === key))
      command.error(`--set gives rss.${key} twice`);
    if (key === 'master.address' && master !== undefined)
      command.error(`the master is given twice, as "${master}" and by --set ${name}`);
  }
}
