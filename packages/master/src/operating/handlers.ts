import { ShoalError } from '#common/errors';
import { parseId } from '#common/protocol/ids';
import { pageOf } from '#common/protocol/listing';
import type { ClusterStatus, SettingStatus, WorkerStatus } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { LiveSettings } from '#common/settings/live';
import type { Applications } from '../applications.ts';
import { workerStatus } from '../cluster-status.ts';
import type { Events } from '../events.ts';
import type { Handlers, JobMethod } from '../handlers.ts';
import type { Decommissioner } from '../healing/decommissioner.ts';
import type { HistoryMethod } from '../history/handlers.ts';
import type { Allowances } from '../quotas/allowances.ts';
import { QuotaReports } from '../quotas/quota-reports.ts';
import { visibleUser } from '../security/access.ts';
import type { SignInMethod } from '../security/sign-in/sign-in.ts';
import type { Catalog } from '../state/catalog.ts';
import type { Exclusions } from '../workers/exclusions.ts';
import { findWorker } from '../workers/find-worker.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import type { Overrides } from './overrides.ts';
import type { Overviews } from './overviews.ts';
import { type ReportParts, ShuffleReports } from './shuffle-reports.ts';
import { skewHandlers } from './skew-handlers.ts';

interface OperatorParts extends ReportParts {
  readonly catalog: Catalog;
  readonly applications: Applications;
  readonly allowances: Allowances;
  readonly decommissioner: Decommissioner;
  readonly clock: Clock;
  readonly exclusions: Exclusions;
  readonly overrides: Overrides;
  readonly overviews: Overviews;
  readonly events: Events;
  readonly live: LiveSettings;
  readonly status: (user?: string) => ClusterStatus;
}

/** The calls behind the REST API, the console and the `shoal` command. */
export function operatorHandlers(
  parts: OperatorParts,
): Omit<Handlers, JobMethod | SignInMethod | HistoryMethod> {
  const { catalog, tracker, applications, quotas, exclusions } = parts;
  const reports = new ShuffleReports(parts);
  const quotaReports = new QuotaReports(parts);
  const workersById = (): KnownWorker[] => tracker.all().sort((a, b) => (a.id < b.id ? -1 : 1));
  const onWorker = (name: string, act?: (worker: KnownWorker) => void): WorkerStatus => {
    const worker = findWorker(tracker, name);
    act?.(worker);
    return workerStatus(parts, worker);
  };
  return {
    GetStatus: (_, { caller }) => parts.status(visibleUser(caller)),
    GetOverview: ({ history }, { caller }) => parts.overviews.for(caller, history),
    ListEvents(request) {
      const [events, total] = pageOf('Event', parts.events.newestFirst(), request);
      return { events, total };
    },

    ListWorkers(request) {
      const all = workersById().map((worker) => workerStatus(parts, worker));
      const [workers, total] = pageOf('WorkerStatus', all, request);
      return { workers, total };
    },
    ListDirectories(request) {
      const all = (request.worker ? [findWorker(tracker, request.worker)] : workersById()).flatMap(
        ({ id, name, stores }) => stores.map((store) => ({ worker: id, address: name, store })),
      );
      const [directories, total] = pageOf('DirectoryStatus', all, request);
      return { directories, total };
    },
    GetWorker: ({ worker }) => parts.decommissioner.departed(worker) ?? onWorker(worker),
    Exclude: ({ worker }) => onWorker(worker, exclusions.exclude.bind(exclusions)),
    Include: ({ worker }) => onWorker(worker, exclusions.include.bind(exclusions)),
    Decommission: (request) => parts.decommissioner.request(request),
    ForgetWorker: (request) => parts.decommissioner.forget(request),

    ListApplications(request, { caller }) {
      const all = newestFirst(applications.visibleTo(visibleUser(caller)), ({ record }) => record.key);
      const [page, total] = pageOf(
        'ApplicationStatus',
        all.map(applications.status.bind(applications)),
        request,
      );
      return { applications: page, total };
    },
    GetApplication: ({ application }) => applications.status(catalog.application(application)),
    ListShuffleStatuses(request, { caller }) {
      const owners = applications
        .visibleTo(visibleUser(caller))
        .filter(({ record }) => ['', record.key].includes(request.application));
      const all = newestFirst(
        owners.flatMap(({ shuffles }) => [...shuffles]),
        ({ shape }) => shape.id,
      );
      const [shuffles, total] = pageOf('ShuffleStatus', all.map(reports.status.bind(reports)), request);
      return { shuffles, total };
    },
    InspectShuffle: ({ shuffle }) => reports.report(catalog.shuffle(shuffle)),
    ListLocations(request) {
      const [locations, total] = pageOf(
        'LocationStatus',
        reports.locations(catalog.shuffle(request.shuffle)),
        request,
      );
      return { locations, total };
    },
    ...skewHandlers(parts),

    ListQuotas: (request, { caller }) => quotaReports.list(request, visibleUser(caller)),
    SetQuota(request) {
      quotas.set(request);
      parts.allowances.publish([...catalog.applicationsOf(request.quota!.user).values()]);
      return {};
    },
    async ListSettings(request) {
      const all = request.worker
        ? await settingsOf(findWorker(tracker, request.worker))
        : parts.live.statuses();
      const [settings, total] = pageOf('SettingStatus', all, request);
      return { settings, total };
    },
    SetSetting: (request) => parts.overrides.set(request),
  };
}

function newestFirst<T>(items: readonly T[], idOf: (item: T) => string): T[] {
  return items
    .map((item) => ({ item, counter: parseId(idOf(item))!.counter }))
    .sort((a, b) => b.counter - a.counter)
    .map(({ item }) => item);
}

async function settingsOf({ session, name }: KnownWorker): Promise<SettingStatus[]> {
  if (!session)
    throw new ShoalError('CONFLICT', `worker ${name} is unreachable, so its settings are unknown`);
  return (await session.ask({ listSettings: {} })).settings;
}
