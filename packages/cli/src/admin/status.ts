import { Command } from 'commander';
import { formatAddress } from '#common/address';
import type { ClusterStatus, StoreReport, WorkerStatus } from '#common/protocol/messages';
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
      formatTable(['WORKER', 'ADDRESS', 'STATE', 'SLOTS', 'COPIES'], workers.map(workerRow)),
      formatTable(['WORKER', 'DIRECTORY', 'STORED', 'FREE', 'POOL', 'HEALTH'], stores),
    );
  }
  if (applications.length > 0) {
    const rows = applications.map(({ id, name, shuffles }) => [id, name, shuffles]);
    sections.push(formatTable(['APPLICATION', 'NAME', 'SHUFFLES'], rows));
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
}: WorkerStatus): (string | number)[] {
  return [id, formatAddress({ host, port: pushPort }), state, `${slotsUsed}/${slots}`, copies];
}

function storeRow(worker: WorkerStatus, store: StoreReport): string[] {
  const pool = `${formatBytes(store.poolUsedBytes)}/${formatBytes(store.poolBytes)}`;
  const health = store.problem ? `${store.health}: ${store.problem}` : store.health;
  return [worker.id, store.path, formatBytes(store.storedBytes), formatBytes(store.freeBytes), pool, health];
}

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

function formatBytes(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))}${units[power]}`;
}
