import { formatAddress } from '#common/address';
import type { Limits } from '#common/protocol/messages';
import { UNLIMITED } from '#common/settings/security-keys';
import { listMasters, logLevels, removeApplication, removeShuffle } from '#common/control/admin-calls';
import { HISTORY_OPERATIONS } from './history-operations.ts';
import { listOf, object, type Operation, TEXT } from './operation.ts';

const LIMIT = { type: 'integer', minimum: 0, maximum: UNLIMITED };

const LOG_LEVELS = (): object =>
  object({ levels: TEXT, modules: { type: 'object', additionalProperties: { type: ['string', 'null'] } } });

/** The REST API, by operation id. A worker is named by its id, its host, or HOST:PORT. */
export const OPERATIONS: Readonly<Record<string, Operation>> = {
  getCluster: {
    route: 'GET /cluster',
    summary: 'Totals, rates, and what is unhealthy now',
    reply: 'Overview',
    run: ({ master }) => master.call('GetOverview', {}),
  },
  listMasters: {
    route: 'GET /masters',
    summary: 'The masters and their roles',
    reply: (referTo) => object({ masters: { type: 'array', items: referTo('MasterStatus') }, total: LIMIT }),
    run: ({ master, own }) => listMasters(master, own.address),
  },
  listEvents: {
    route: 'GET /events',
    summary: 'The events in the history, newest first (admins)',
    reply: 'ListEventsReply',
    ...listOf('Event'),
    run: ({ master, list }) => master.call('ListEvents', list),
  },
  ...HISTORY_OPERATIONS,

  listWorkers: {
    route: 'GET /workers',
    summary: 'The workers',
    reply: 'ListWorkersReply',
    ...listOf('WorkerStatus'),
    run: ({ master, list }) => master.call('ListWorkers', list),
  },
  getWorker: {
    route: 'GET /workers/:id',
    summary: 'One worker, by id, host or HOST:PORT',
    reply: 'WorkerStatus',
    run: ({ master, id }) => master.call('GetWorker', { worker: id }),
  },
  excludeWorker: {
    route: 'POST /workers/:id/exclude',
    summary: 'Give a worker no new data (admins)',
    reply: 'WorkerStatus',
    run: ({ master, id }) => master.call('Exclude', { worker: id }),
  },
  includeWorker: {
    route: 'POST /workers/:id/include',
    summary: 'End an exclusion, or call off a decommission (admins)',
    reply: 'WorkerStatus',
    run: ({ master, id }) => master.call('Include', { worker: id }),
  },
  decommissionWorker: {
    route: 'POST /workers/:id/decommission',
    summary: "Move a worker's data away and let it exit. It answers at once: repeat it until done (admins)",
    reply: 'DecommissionReply',
    body: {
      ...object(
        { force: { type: 'boolean', description: 'Even if some data then has one copy in place of two' } },
        [],
      ),
      nullable: true,
    },
    run: ({ master, id, body }) =>
      master.call('Decommission', { ...(body as object | undefined), worker: id }),
  },
  forgetWorker: {
    route: 'POST /workers/:id/forget',
    summary: 'Take a lost worker off the list (admins)',
    reply: 'Empty',
    body: {
      ...object(
        { force: { type: 'boolean', description: 'Even if it holds the only copy of some data' } },
        [],
      ),
      nullable: true,
    },
    run: ({ master, id, body }) =>
      master.call('ForgetWorker', { ...(body as object | undefined), worker: id }),
  },
  listDirectories: {
    route: 'GET /directories',
    summary: "The workers' directories",
    reply: 'ListDirectoriesReply',
    ...listOf('DirectoryStatus', { worker: "Only this worker's" }),
    run: ({ master, list }) => master.call('ListDirectories', list),
  },

  listApplications: {
    route: 'GET /applications',
    summary: "The caller's applications, or all for an admin, newest first",
    reply: 'ListApplicationsReply',
    ...listOf('ApplicationStatus', {
      search: 'Only those with this in their key, id, name, user or origin, in any letter case',
    }),
    run: ({ master, list }) => master.call('ListApplications', list),
  },
  getApplication: {
    route: 'GET /applications/:key',
    summary: 'One application',
    reply: 'ApplicationStatus',
    run: ({ master, id }) => master.call('GetApplication', { application: id }),
  },
  removeApplication: {
    route: 'DELETE /applications/:key',
    summary: 'Remove an application and all its data',
    reply: 'Empty',
    run: ({ master, id }) => removeApplication(master, id),
  },
  listShuffles: {
    route: 'GET /shuffles',
    summary: "The caller's shuffles, or all for an admin, newest first",
    reply: 'ListShuffleStatusesReply',
    ...listOf('ShuffleStatus', {
      application: 'Only those of the application with this key',
      search:
        "Only those with this in their id, name, state or origin, or in their application's key, id, name, user or origin, in any letter case",
    }),
    run: ({ master, list }) => master.call('ListShuffleStatuses', list),
  },
  getShuffle: {
    route: 'GET /shuffles/:id',
    summary: 'One shuffle, with its progress and skew',
    reply: 'ShuffleReport',
    run: ({ master, id }) => master.call('InspectShuffle', { shuffle: id }),
  },
  listPartitions: {
    route: 'GET /shuffles/:id/partitions',
    summary: 'The size of each partition',
    reply: 'ListPartitionsReply',
    ...listOf('PartitionSize', { search: 'Only the partition with this number' }),
    run: ({ master, id, list }) => master.call('ListPartitions', { ...list, shuffle: id }),
  },
  listHotPartitions: {
    route: 'GET /shuffles/:id/hotspots',
    summary: 'The partitions that stand out, with the maps that feed them. A page has 100 at most',
    reply: 'ListHotPartitionsReply',
    ...listOf('HotPartition', { search: 'Only the partition with this number' }),
    run: ({ master, id, list }) => master.call('ListHotPartitions', { ...list, shuffle: id }),
  },
  listHeavyKeys: {
    route: 'GET /shuffles/:id/keys',
    summary: "Estimates of the heaviest keys, if the writers report them (the shuffle's owner)",
    reply: 'ListHeavyKeysReply',
    ...listOf('HeavyKey'),
    run: ({ master, id, list }) => master.call('ListHeavyKeys', { ...list, shuffle: id }),
  },
  listLocations: {
    route: 'GET /shuffles/:id/locations',
    summary: 'Where the copies of each range of partitions are',
    reply: 'ListLocationsReply',
    ...listOf('LocationStatus', { search: "A partition's number, or text in a copy or a problem" }),
    run: ({ master, id, list }) => master.call('ListLocations', { ...list, shuffle: id }),
  },
  removeShuffle: {
    route: 'DELETE /shuffles/:id',
    summary: 'Remove a shuffle and its data',
    reply: 'Empty',
    run: ({ master, id }) => removeShuffle(master, id),
  },

  listQuotas: {
    route: 'GET /quotas',
    summary: 'Quotas and their use',
    reply: 'ListQuotasReply',
    ...listOf('QuotaStatus', { application: 'Only that of the application with this key' }),
    run: ({ master, list }) => master.call('ListQuotas', list),
  },
  setQuota: {
    route: 'PUT /quotas',
    summary: "Change a user's or an application's quotas. 2^53 - 1 is unlimited (admins)",
    reply: 'Empty',
    body: object(
      {
        user: TEXT,
        application: TEXT,
        reset: { type: 'boolean' },
        limits: object({ bytes: LIMIT, shuffles: LIMIT, slots: LIMIT, partitionBytes: LIMIT }, []),
      },
      ['user'],
    ),
    run({ master, body }) {
      const { reset, ...quota }: { user: string; application?: string; limits?: Limits; reset?: boolean } =
        body;
      return master.call('SetQuota', { quota, reset });
    },
  },

  listSettings: {
    route: 'GET /settings',
    summary: "The leader's effective settings (admins)",
    reply: 'ListSettingsReply',
    ...listOf('SettingStatus', { worker: "This worker's, in place of the leader's" }),
    run: ({ master, list }) => master.call('ListSettings', list),
  },
  setSetting: {
    route: 'PUT /settings/:key',
    summary: 'Change a dynamic setting in the whole cluster (admins)',
    reply: 'SettingStatus',
    body: object({
      value: { anyOf: [TEXT, { type: 'number' }], description: 'As it would be typed in a file' },
    }),
    run: ({ master, id, body: { value } }) => master.call('SetSetting', { key: id, value: String(value) }),
  },
  resetSetting: {
    route: 'DELETE /settings/:key',
    summary: "Go back to each daemon's own value (admins)",
    reply: 'SettingStatus',
    run: ({ master, id }) => master.call('SetSetting', { key: id }),
  },
  getLogLevels: {
    route: 'GET /log-levels',
    summary: "rss.log.levels, and each module's level, or null where --log-level holds (admins)",
    reply: LOG_LEVELS,
    run: ({ master }) => logLevels(master),
  },
  setLogLevels: {
    route: 'PUT /log-levels',
    summary:
      "Set rss.log.levels, such as worker.storage.*=debug. Empty goes back to each daemon's own (admins)",
    reply: LOG_LEVELS,
    body: object({ levels: TEXT }),
    run: ({ master, body: { levels } }) => logLevels(master, levels),
  },

  listTargets: {
    route: 'GET /prometheus/targets',
    summary: "The workers' metrics ports, for Prometheus's HTTP service discovery",
    reply: () => ({
      type: 'array',
      items: object({
        targets: { type: 'array', items: TEXT },
        labels: { type: 'object', additionalProperties: TEXT },
      }),
    }),
    async run({ master, own }) {
      const { workers } = await master.call('ListWorkers', { sort: 'state' });
      // A lost worker's address may be its replacement's now. Active ones sort first.
      const targets = new Map<string, object>();
      for (const { id, host, httpPort, rack } of workers.filter((one) => one.httpPort > 0)) {
        const target = formatAddress({ host, port: httpPort });
        const labels = { worker: id, ...(rack && { rack }), __scheme__: own.tls ? 'https' : 'http' };
        if (!targets.has(target)) targets.set(target, { targets: [target], labels });
      }
      return [...targets.values()];
    },
  },
};
