import { Command, Option } from 'commander';
import type { MasterClient } from '#common/control/master-client';
import type { ListRequestInit, MessageName } from '#common/protocol/messages';
import { integer } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { formatCsv } from './csv.ts';
import { findApplication } from './find-application.ts';
import { adminCommand, type AdminFlags, printAnswer } from './master-connection.ts';
import { listMasters } from '#common/control/admin-calls';
import { TABLES } from './tables.ts';

type ListFlags = AdminFlags &
  Omit<ListRequestInit, 'descending'> & { readonly desc?: boolean; readonly csv?: boolean };
type Listed = keyof typeof ITEMS;
type Page<Name extends Listed> = Record<Name, Parameters<(typeof TABLES)[Name]>[0]> & { total: number };

const ITEMS = {
  workers: 'WorkerStatus',
  directories: 'DirectoryStatus',
  applications: 'ApplicationStatus',
  shuffles: 'ShuffleStatus',
  partitions: 'PartitionSize',
  hotspots: 'HotPartition',
  keys: 'HeavyKey',
  locations: 'LocationStatus',
  quotas: 'QuotaStatus',
  events: 'Event',
  settings: 'SettingStatus',
} as const satisfies Record<string, MessageName>;
const COUNT = parsedAs(integer(0, 2 ** 32 - 1));

export function listCommand(): Command {
  const lists = [
    adminCommand('masters', 'the masters and their roles').action((flags: AdminFlags) =>
      printAnswer(
        flags,
        (master) => listMasters(master, master.addresses[0]!),
        ({ masters }) => TABLES.masters(masters),
      ),
    ),
    paged('workers', 'the workers, with their load', (master, request) =>
      master.call('ListWorkers', request),
    ),
    paged('directories', "the workers' directories", (master, request) =>
      master.call('ListDirectories', request),
    ).option('--worker <worker>', "only this one's"),
    paged('applications', 'applications, newest first', (master, request) =>
      master.call('ListApplications', request),
    ),
    paged('shuffles', 'shuffles, newest first', async (master, request) => {
      const application = request.application && (await findApplication(master, request.application)).key;
      return master.call('ListShuffleStatuses', { ...request, application });
    }).option('--application <application>', "only this one's, by key, id or engine's id"),
    paged('partitions', "the sizes of a shuffle's partitions", async (master, request) => {
      const page = await master.call('ListPartitions', request);
      if (page.silentLocations > 0)
        console.error(`shoal: warning: ${page.silentLocations} locations did not answer`);
      if (page.uncountedLocations > 0)
        console.error(`shoal: warning: ${page.uncountedLocations} locations told only their stored bytes`);
      return page;
    }).argument('<shuffle>'),
    paged('hotspots', "a shuffle's hot partitions, and the maps that feed them", (master, request) =>
      master.call('ListHotPartitions', request),
    ).argument('<shuffle>'),
    paged('keys', "a shuffle's heaviest keys, if its writers report them", (master, request) =>
      master.call('ListHeavyKeys', request),
    ).argument('<shuffle>'),
    paged('locations', "where a shuffle's copies are", (master, request) =>
      master.call('ListLocations', request),
    ).argument('<shuffle>'),
    paged('quotas', 'quotas and their use', (master, request) => master.call('ListQuotas', request)),
    paged('events', 'recent events, newest first', (master, request) => master.call('ListEvents', request)),
    paged('settings', "the running master's settings", (master, request) =>
      master.call('ListSettings', request),
    ).option('--worker <worker>', "this one's, in place of the master's"),
  ];
  const command = new Command('list').description('list workers, shuffles, events, settings and more');
  for (const list of lists) command.addCommand(list);
  return command;
}

function paged<Name extends Listed>(
  name: Name,
  description: string,
  ask: (master: MasterClient, request: ListRequestInit) => Promise<Page<Name>>,
): Command {
  const command = adminCommand(name, description)
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .option('--sort <field>', 'a field of the JSON, such as storedBytes')
    .option('--desc', 'in descending order')
    .option('--search <text>', 'only those with this in some text')
    .option('--offset <count>', 'how many to skip', COUNT, 0)
    .option('--limit <count>', 'how many to show, or 0 for all', COUNT, 1000);
  return command.action(() => {
    const flags = command.opts<ListFlags>();
    const { offset = 0, limit, sort, desc: descending, search, worker, application } = flags;
    const request = {
      offset,
      limit,
      sort,
      descending,
      search,
      worker,
      application,
      shuffle: command.args[0],
    };
    return printAnswer(
      flags,
      async (master) => {
        const page = await ask(master, request);
        const next = offset + page[name].length;
        if (next < page.total) console.error(`shoal: ${page.total - next} more follow: use --offset ${next}`);
        return page;
      },
      (page) => (flags.csv ? formatCsv(ITEMS[name], page[name]) : TABLES[name](page[name] as never[])),
    );
  });
}
