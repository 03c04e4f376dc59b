import { Command } from 'commander';
import { ShoalError } from '#common/errors';
import { checkName, MAX_USER_BYTES } from '#common/protocol/limits';
import { Keyring } from '#common/security/keyring';
import { newSecret } from '#common/security/secrets';
import { duration } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { printWarnings } from '#common/terminal/plain-text';
import { loadFromFlags, type SettingsFlags, withSettingsOptions } from '../options/settings.ts';

const DAY_MS = 24 * 3600_000;

export function secretCommand(): Command {
  return new Command('secret')
    .description('print a new cluster secret, for the file that rss.auth.secret.file names')
    .action(() => {
      console.log(newSecret());
    });
}

export function tokenCommand(): Command {
  return withSettingsOptions(
    new Command('token')
      .description("print a user's token, signed with the secret in rss.auth.secret.file")
      .requiredOption('--user <name>', 'whose it is')
      .option('--admin', 'also allow admin actions')
      .option(
        '--ttl <duration>',
        'how long it can start work (default: 7d)',
        parsedAs(duration({ max: 3650 * DAY_MS })),
      ),
  ).action(printToken);
}

function printToken(flags: SettingsFlags & { user: string; admin?: boolean; ttl?: number }): void {
  const { user, admin = false, ttl = 7 * DAY_MS } = flags;
  checkName('--user', user, MAX_USER_BYTES);
  const { settings, warnings } = loadFromFlags('tool', flags);
  printWarnings(warnings);
  const keyring = Keyring.of(settings);
  if (!keyring) {
    throw new ShoalError(
      'INVALID_CONFIG',
      "a token is signed with the cluster's secret: set rss.auth.secret.file, or name the daemons' settings with --conf",
    );
  }
  console.log(keyring.sign({ kind: 'user', user, admin }, ttl));
}
