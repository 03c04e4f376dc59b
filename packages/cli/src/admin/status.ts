import { Command } from 'commander';
import { formatAddress } from '#common/address';
import type { ClusterStatus, StoreReport, WorkerStatus } from '#common/protocol/messages';
import { describeBytes } from '#common/quota';
import type { SettingsFlags } from '../settings-options.ts';
import { usingMaster, withMasterOptions } from './master-connection.ts';
import { formatTable } from './table.ts';

export function statusCommand(): Command {
  return withMasterOptions(new Command('status'))
    .description("show a cluster's masters, workers, directories and applications")
    .option('--json', 'print JSON')
    .action(async (flags: SettingsFlags & { json?: boolean }) => {
      const status = await usingMaster(flags, ({ prompt }) => prompt.call('GetStatus', {}));
      console.log(flags.json ? JSON.stringify(status, undefined, 2) : formatStatus(status));
    });
}

function formatStatus(status: ClusterStatus): string {
  const { cluster, masters, workers, applications, shuffles, locationsShort } = status;
  const counts = [
    count(workers.length, 'worker'),
    count(applications.length, 'application'),
    count(shuffles, 'shuffle'),
  ];
  const sections = [`Cluster ${cluster}: ${counts.join(', ')}`];
  if (locationsShort > 0) sections.push(`Too few copies of ${count(locationsShort, 'location')}`);
  if (masters.length > 0) {
    const rows = masters.map(({ node, address, role }) => [node, address || '-', role]);
    sections.push(formatTable(['MASTER', 'ADDRESS', 'ROLE'], rows));
  }
  if (workers.length > 0) {
    const stores = workers.flatMap((worker) => worker.stores.map((store) => storeRow(worker, store)));
    sections.push(
      formatTable(['WORKER', 'ADDRESS', 'STATE', 'SLOTS', 'COPIES', 'RACK', 'TAGS'], workers.map(workerRow)),
      formatTable(['WORKER', 'DIRECTORY', 'STORED', 'FREE', 'POOL', 'HEALTH'], stores),
    );
  }
  if (applications.length > 0) {
    const rows = applications.map((one) => [
      one.id,
      one.name,
      one.shuffles,
      describeBytes(one.storedBytes),
      one.user || '-',
    ]);
    sections.push(formatTable(['APPLICATION', 'NAME', 'SHUFFLES', 'STORED', 'USER'], rows));
  }
  return sections.join('\n\n');
}

function workerRow({
  id,
  host,
  pushPort,
  state,
  slots,
  slotsUsed,
  copies,
  rack,
  tags,
}: WorkerStatus): (string | number)[] {
  return [
    id,
    formatAddress({ host, port: pushPort }),
    state,
    `${slotsUsed}/${slots}`,
    copies,
    rack || '-',
    tags.join() || '-',
  ];
}

function storeRow(worker: WorkerStatus, store: StoreReport): string[] {
  const pool = `${describeBytes(store.poolUsedBytes)}/${describeBytes(store.poolBytes)}`;
  const health = store.problem ? `${store.health}: ${store.problem}` : store.health;
  return [
    worker.id,
    store.path,
    describeBytes(store.storedBytes),
    describeBytes(store.freeBytes),
    pool,
    health,
  ];
}

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}
