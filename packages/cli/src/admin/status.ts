import type { Command } from 'commander';
import type { ClusterStatus } from '#common/protocol/messages';
import { plainText } from '#common/terminal/plain-text';
import { adminCommand, type AdminFlags, printAnswer } from './master-connection.ts';
import { describeDepartures, describeRisks } from './risk.ts';
import { count, TABLES } from './tables.ts';

export function statusCommand(): Command {
  return adminCommand('status', "show a cluster's masters, workers, directories and applications").action(
    (flags: AdminFlags) => printAnswer(flags, (master) => master.call('GetStatus', {}), formatStatus),
  );
}

function formatStatus(status: ClusterStatus): string {
  const { cluster, masters, workers, applications, shuffles, locationsShort } = status;
  const counts = [
    count(workers.length, 'worker'),
    count(applications.length, 'application'),
    count(shuffles, 'shuffle'),
  ];
  const directories = workers.flatMap(({ id, stores }) => stores.map((store) => ({ worker: id, store })));
  return [
    `Cluster ${plainText(cluster)}: ${counts.join(', ')}`,
    describeRisks(status.risks),
    locationsShort > 0 && `Too few copies of ${count(locationsShort, 'location')}`,
    masters.length > 0 && TABLES.masters(masters),
    workers.length > 0 && TABLES.workers(workers),
    describeDepartures(workers),
    directories.length > 0 && TABLES.directories(directories),
    applications.length > 0 && TABLES.applications(applications),
  ]
    .filter(Boolean)
    .join('\n\n');
}
