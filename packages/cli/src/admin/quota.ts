import type { Command } from 'commander';
import type { MasterClient } from '#common/control/master-client';
import { ShoalError } from '#common/errors';
import type { ApplicationStatus, Limits, QuotaStatus } from '#common/protocol/messages';
import { byteQuota, countQuota } from '#common/settings/security-keys';
import { parsedAs } from '#common/terminal/option-types';
import { findApplication } from './find-application.ts';
import { adminCommand, type AdminFlags, usingMaster } from './master-connection.ts';
import { TABLES } from './tables.ts';

interface QuotaFlags extends AdminFlags, Limits {
  readonly user?: string;
  readonly application?: string;
  readonly reset?: boolean;
}

export function quotaCommand(): Command {
  return adminCommand('quota', "show quotas and their use, or change a user's or an application's")
    .option('--user <name>', "whose; '' is the one user of an open cluster")
    .option(
      '--application <id or name>',
      "the user's application, or each of that name; it need not exist yet",
    )
    .option('--bytes <size>', 'stored bytes, or "unlimited"', parsedAs(byteQuota))
    .option('--shuffles <count>', 'live shuffles', parsedAs(countQuota))
    .option('--slots <count>', 'copies of partitions being written', parsedAs(countQuota))
    .option('--partition-bytes <size>', 'stored bytes of any one partition', parsedAs(byteQuota))
    .option('--reset', "go back to the master's rss.quota settings")
    .action(run);
}

export async function findWithQuota(
  master: MasterClient,
  name: string,
): Promise<ApplicationStatus & { quotas: QuotaStatus[] }> {
  const application = await findApplication(master, name);
  const { quotas } = await master.call('ListQuotas', { application: application.key });
  return { ...application, quotas };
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
    ({ quota, applicationName }) =>
      (user ?? quota?.user) === quota?.user &&
      (application === undefined || [quota?.application, applicationName].includes(application)),
  );
  if (changes && !reset && application !== undefined && shown.every((one) => one.applications === 0))
    console.error('shoal: no running application of that user has this id or name: the quota waits for one');
  console.log(flags.json ? JSON.stringify({ quotas: shown }, undefined, 2) : TABLES.quotas(shown));
}
