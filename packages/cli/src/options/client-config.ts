import { CLIENT_KEYS } from '#common/settings/client-keys';
import { CLIENT_SECURITY_KEYS, type Key, KEYS, textOf } from '#common/settings/keys';
import { printWarnings } from '#common/terminal/plain-text';
import { loadFromFlags, type SettingsFlags } from './settings.ts';

/** The client keys that the flags choose. A file may hold a daemon's keys too, but `--set` should not. */
export function clientConfig(command: string, flags: SettingsFlags): Record<string, string> {
  const { settings, sources, warnings } = loadFromFlags('client', flags);
  const chosen = KEYS.filter((key) => sources[key] !== 'default');
  // A cluster that the command starts for itself has no secret and no TLS.
  const isTaken = (key: Key): boolean =>
    key in CLIENT_KEYS || (flags.master !== undefined && CLIENT_SECURITY_KEYS.includes(key));
  const ignored = chosen
    .filter((key) => sources[key] === 'config' && !isTaken(key))
    .filter((key) => flags.master === undefined || !/^master\.(address|host|port)$/.test(key));
  if (ignored.length > 0) {
    warnings.push(
      `${command} takes only client settings and --master, and ignores rss.${ignored.join(', rss.')}`,
    );
  }
  printWarnings(warnings);
  const config = chosen.filter(isTaken).map((key) => [`rss.${key}`, textOf(settings, key)] as const);
  return Object.fromEntries(flags.master === undefined ? [...config, ['rss.tls.enabled', 'false']] : config);
}
