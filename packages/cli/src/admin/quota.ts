import { Command } from 'commander';
import { ShoalError } from '#common/errors';
import type { Limits, QuotaStatus } from '#common/protocol/messages';
import { describeBytes } from '#common/quota';
import { byteQuota, countQuota, UNLIMITED } from '#common/settings/security-keys';
import { parsedAs } from '../jobs/option-types.ts';
import type { SettingsFlags } from '../settings-options.ts';
import { usingMaster, withMasterOptions } from './master-connection.ts';
import { formatTable } from './table.ts';

interface QuotaFlags extends SettingsFlags, Limits {
  readonly user?: string;
  readonly application?: string;
  readonly reset?: boolean;
  readonly json?: boolean;
}

export function quotaCommand(): Command {
  return withMasterOptions(
    new Command('quota')
      .description("show quotas and their use, or change a user's or an application's")
      .option('--user <name>', "whose; '' is the one user of an open cluster")
      .option('--application <id>', "one of the user's applications, which need not exist yet")
      .option('--bytes <size>', 'stored bytes, or "unlimited"', parsedAs(byteQuota))
      .option('--shuffles <count>', 'live shuffles', parsedAs(countQuota))
      .option('--slots <count>', 'copies of partitions being written', parsedAs(countQuota))
      .option('--partition-bytes <size>', 'stored bytes of any one partition', parsedAs(byteQuota))
      .option('--reset', "go back to the master's rss.quota settings")
      .option('--json', 'print JSON'),
  ).action(run);
}

async function run(flags: QuotaFlags): Promise<void> {
  const { user, application, reset, bytes, shuffles, slots, partitionBytes } = flags;
  const limits = { bytes, shuffles, slots, partitionBytes };
  const changes = reset === true || Object.values(limits).some((limit) => limit !== undefined);
  if (changes && user === undefined)
    throw new ShoalError(
      'INVALID_ARGUMENT',
      "say whose quota to change with --user (in an open cluster, --user '')",
    );
  const { quotas } = await usingMaster(flags, async ({ prompt }) => {
    if (changes) await prompt.call('SetQuota', { quota: { user, application, limits }, reset });
    return prompt.call('ListQuotas', {});
  });
  const shown = quotas.filter(
    ({ quota }) =>
      (user ?? quota?.user) === quota?.user && (application ?? quota?.application) === quota?.application,
  );
  const head = ['USER', 'APPLICATION', 'BYTES', 'SHUFFLES', 'SLOTS', 'PARTITION'];
  console.log(
    flags.json ? JSON.stringify({ quotas: shown }, undefined, 2) : formatTable(head, shown.map(rowOf)),
  );
}

function rowOf({ quota, bytes, shuffles, slots }: QuotaStatus): string[] {
  const { user, application, limits } = quota!;
  const most = (limit: number | undefined, format: (amount: number) => string = String): string =>
    limit === undefined || limit === UNLIMITED ? 'unlimited' : format(limit);
  return [
    user || '-',
    application ?? '(all)',
    `${describeBytes(bytes)}/${most(limits?.bytes, describeBytes)}`,
    `${shuffles}/${most(limits?.shuffles)}`,
    `${slots}/${most(limits?.slots)}`,
    most(limits?.partitionBytes, describeBytes),
  ];
}
