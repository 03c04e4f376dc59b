import { Command } from 'commander';
import { describeFallbacks } from '#common/protocol/fallbacks';
import type { ApplicationStatus, QuotaStatus, ShuffleReport } from '#common/protocol/messages';
import { adminCommand, type AdminFlags, printAnswer } from './master-connection.ts';
import { findWithQuota } from './quota.ts';
import { describeDepartures, describeRisk } from './risk.ts';
import { count, TABLES } from './tables.ts';

export function showCommand(): Command {
  const worker = adminCommand('worker', 'its load and its directories')
    .argument('<worker>', 'its id, HOST or HOST:PORT')
    .action((name: string, flags: AdminFlags) =>
      printAnswer(
        flags,
        (master) => master.call('GetWorker', { worker: name }),
        (one) =>
          `${TABLES.workers([one])}\n\n${TABLES.directories(one.stores.map((store) => ({ worker: one.id, store })))}\n\n${describeDepartures([one])}`.trimEnd(),
      ),
    );
  const application = adminCommand(
    'application',
    'its origin, its fall-backs, and its use against its quotas',
  )
    .argument('<application>', "its key, its id or its engine's id")
    .action((name: string, flags: AdminFlags) =>
      printAnswer(flags, (master) => findWithQuota(master, name), formatApplication),
    );
  const shuffle = adminCommand('shuffle', 'its progress, copies and skew')
    .argument('<shuffle>', 'its id')
    .action((id: string, flags: AdminFlags) =>
      printAnswer(flags, (master) => master.call('InspectShuffle', { shuffle: id }), formatShuffle),
    );
  const command = new Command('show').description('show one worker, application or shuffle');
  return command.addCommand(worker).addCommand(application).addCommand(shuffle);
}

function formatApplication(application: ApplicationStatus & { quotas: QuotaStatus[] }): string {
  const { quotas, fallbacks } = application;
  return [
    TABLES.applications([application]),
    fallbacks && `Shuffles that fell back to the engine's own: ${describeFallbacks(fallbacks)}`,
    TABLES.quotas(quotas),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function formatShuffle(report: ShuffleReport): string {
  const { shuffle, locations, locationsShort, silentLocations, largest } = report;
  const facts = [
    `${count(locations, 'location')}, ${locationsShort} with too few copies`,
    silentLocations > 0 &&
      `The sizes leave out ${count(silentLocations, 'location')} whose workers did not answer`,
    report.uncountedLocations > 0 &&
      `Only stored bytes are compared, since ${count(report.uncountedLocations, 'location')} told no more`,
    report.skew?.summary,
    report.skew?.hotPartitions && `"shoal list hotspots ${shuffle!.id}" lists the hot partitions`,
  ];
  return [
    TABLES.shuffles([shuffle!]),
    describeRisk(shuffle!),
    facts.filter(Boolean).join('\n'),
    largest[0] && `The largest by stored bytes:\n${TABLES.partitions(largest)}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}
