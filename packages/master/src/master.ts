import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { ControlService } from '#common/control/channel';
import { ShoalError } from '#common/errors';
import { Meter } from '#common/metrics';
import type { ClusterStatus, MasterStatus } from '#common/protocol/messages';
import type { ObjectStore } from '#common/remote/object-store';
import { type Clock, every } from '#common/runtime/clock';
import type { Random } from '#common/runtime/random';
import { sleep } from '#common/runtime/waiting';
import type { Keyring } from '#common/security/keyring';
import type { Settings } from '#common/settings/keys';
import { LiveSettings } from '#common/settings/live';
import type { LogModule } from '#common/settings/log-rules';
import { Applications } from './applications.ts';
import { clusterStatus } from './cluster-status.ts';
import type { ConsoleLink } from './console-link.ts';
import { dispatch } from './dispatch.ts';
import type { Log } from './events.ts';
import { type Group, jobHandlers } from './handlers.ts';
import { Conditions } from './healing/conditions.ts';
import { Decommissioner } from './healing/decommissioner.ts';
import { Drainer } from './healing/drainer.ts';
import { MemoryCopies } from './healing/memory-copies.ts';
import { Repairer } from './healing/repairer.ts';
import { Verifier } from './healing/verifier.ts';
import type { Archive } from './history/archive.ts';
import { historyHandlers } from './history/handlers.ts';
import { History } from './history/history.ts';
import { gaugeLeadership, masterMetrics } from './metrics.ts';
import { operatorHandlers } from './operating/handlers.ts';
import { Overrides } from './operating/overrides.ts';
import { Overviews } from './operating/overviews.ts';
import { Risks } from './operating/risks.ts';
import { Balancer } from './placement/balancer.ts';
import { Placer } from './placement/placer.ts';
import { WantedWorkers } from './placement/wanted-workers.ts';
import { Allowances } from './quotas/allowances.ts';
import { Quotas } from './quotas/quotas.ts';
import { Access } from './security/access.ts';
import type { AuditLog } from './security/audit-log.ts';
import { CallRate } from './security/call-rate.ts';
import { SignIn } from './security/sign-in/sign-in.ts';
import { Locations } from './shuffles/locations.ts';
import { Shuffles } from './shuffles/shuffles.ts';
import { FIRST_FORMAT, STATE_FORMAT } from './state/keys.ts';
import { loadCatalog } from './state/load-catalog.ts';
import { Journal } from './store/journal.ts';
import type { KeyValueStore } from './store/key-value-store.ts';
import { gaugeTier } from './tier/gauges.ts';
import { ObjectServers } from './tier/object-servers.ts';
import { Offloader } from './tier/offloader.ts';
import { RoomMaker } from './tier/room-maker.ts';
import { Sweeper } from './tier/sweeper.ts';
import { TierHealth } from './tier/tier-health.ts';
import { TICK_MS, Uptime } from './uptime.ts';
import { acceptWorker } from './workers/accept-worker.ts';
import { Exclusions } from './workers/exclusions.ts';
import { Reachability } from './workers/reachability.ts';
import { WorkerTracker } from './workers/worker-tracker.ts';

const MAX_HEARTBEAT_MS = 1000;

export interface MasterEnvironment {
  readonly store: KeyValueStore;
  /** Without it, no job is recorded, and events stay in memory. */
  readonly archive?: Archive;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Logger;
  readonly live?: LiveSettings;
  readonly registry: Registry;
  /** Only the leader of a group has this. */
  readonly group?: Group;
  readonly keyring?: Keyring | undefined;
  readonly audit?: AuditLog;
  readonly consoleLink?: ConsoleLink;
  readonly remote?: ObjectStore | undefined;
}

export interface Master extends ControlService {
  /** Rejects if the master cannot go on. */
  readonly failed: Promise<never>;
  /** Given a user, it lists only that user's applications. */
  status(user?: string): ClusterStatus;
  /** The store stays open. */
  stop(): Promise<void>;
}

/** Assembles a master from its stored state. */
export async function createMaster(settings: Settings, environment: MasterEnvironment): Promise<Master> {
  const { store, clock, random, group, keyring, audit, consoleLink, remote } = environment;
  const journal = new Journal(store);
  const catalog = await loadCatalog(store, {
    cluster: settings['cluster.name'],
    storeName: group ? "the masters' state in etcd" : settings['master.storage.dir'],
    random,
    clock,
    emit: journal.record.bind(journal),
  });
  await Promise.race([journal.stored(), journal.failed]);

  const uptime = new Uptime(clock);
  const live = environment.live ?? new LiveSettings(settings, environment.log);
  live.override(catalog.state.overrides);
  const history = new History(settings, { ...environment, catalog, journal });
  const { events } = history;
  const logOf = (module: LogModule): Log => events.tap(live.log(module), module);
  const tracker = new WorkerTracker(catalog, uptime, logOf('master.workers'), live);
  const quotas = new Quotas(catalog, tracker, live);
  const allowances = new Allowances(catalog, tracker, quotas);
  const rate = new CallRate(clock, live);
  const masters = (): MasterStatus[] => group?.masters() ?? [];
  const status = (user?: string): ClusterStatus => ({
    ...clusterStatus(parts, user),
    applications: applications.visibleTo(user).map((one) => applications.status(one)),
    masters: masters(),
  });
  const sampleRate = settings['metrics.system.sample.rate'];
  const meter = new Meter({ ...environment, prefix: 'shoal_master', sampleRate });
  const metrics = masterMetrics(
    meter,
    status,
    new WantedWorkers(clock, settings['storage.remote'] !== undefined),
  );
  if (!group) gaugeLeadership(meter, { leads: () => true, hasLeader: () => true });
  const format = (): number => group?.format() ?? STATE_FORMAT;
  const mayRecord = (): boolean => Math.max(catalog.format, format()) > FIRST_FORMAT;
  const signIn = await SignIn.open({
    settings,
    keyring,
    catalog,
    audit,
    acts: history.acts,
    mayRecord,
    hasOlderMaster: () => group?.hasOlderMaster() ?? false,
    log: logOf('master.calls'),
  });
  const access = new Access({ catalog, random, keyring, tokens: signIn.tokens });
  const tier = new TierHealth({ name: remote?.name, mayRecord, log: logOf('master.tier') });
  const sweeper =
    remote && new Sweeper({ remote, catalog, journal, tier, clock, random, log: logOf('master.tier') });
  gaugeTier(meter, catalog, tier);
  const placer = new Placer(catalog, tracker, tier, random);
  const servers = new ObjectServers(catalog, tracker);
  const memory = new MemoryCopies(tracker, uptime, settings['worker.flush.maxAge']);
  const reachability = new Reachability(tracker, uptime, logOf('master.workers'));
  const recorder = history.record({ tracker, servers, quotas });
  const core = {
    recorder,
    store,
    reachability,
    catalog,
    tracker,
    placer,
    tier,
    sweeper,
    servers,
    memory,
    conditions: new Conditions(tracker, memory),
    quotas,
    allowances,
    access,
    metrics,
    live,
    clock,
    uptime,
  };
  const shared = (module: LogModule): typeof core & { log: Log } => ({ ...core, log: logOf(module) });
  const locations = new Locations({
    ...shared('master.placement'),
    parallelism: settings['rpc.max.parallelism'],
  });
  const balancer = new Balancer({ ...shared('master.placement'), locations });
  const shuffles = new Shuffles({
    ...shared('master.shuffles'),
    locations,
    format,
  });
  const applications: Applications = new Applications({
    ...shared('master.applications'),
    shuffles,
    defaultTtlMs: settings['application.timeout'],
  });
  const verifier = new Verifier({ ...shared('master.healing'), shuffles });
  const offloader: Offloader = new Offloader({
    ...shared('master.tier'),
    locations,
    ended: () => drainer.tick(),
  });
  const roomMaker = new RoomMaker({ ...core, locations, offloader });
  const repairer: Repairer = new Repairer({ ...shared('master.healing'), locations, offloader });
  const risks = new Risks({ ...core, repairer });
  const decommissioner = new Decommissioner({ ...shared('master.workers'), repairer, risks });
  const workersAreBack = (): boolean => haveReturned(tracker, uptime);
  const drainer = new Drainer({
    ...shared('master.workers'),
    locations,
    repairer,
    decommissioner,
    offloader,
    workersAreBack,
  });
  const exclusions = new Exclusions({ ...shared('master.workers'), locations, decommissioner });
  const heartbeatMs = Math.ceil(Math.min(MAX_HEARTBEAT_MS, settings['worker.timeout'] / 4));
  const overrides = new Overrides({ ...shared('master.settings'), heartbeatMs });
  const overviews = new Overviews({ ...core, applications, risks, masters, settings, workersAreBack });

  const workersBack = awaitReturns(tracker, uptime, clock);
  const parts = { ...core, applications, shuffles, locations, verifier, repairer, decommissioner, risks };
  const handlers = {
    ...signIn.handlers(),
    ...jobHandlers({ ...parts, workersBack, group, consoleLink }),
    ...historyHandlers(history),
    ...operatorHandlers({ ...parts, exclusions, overrides, overviews, events, status }),
  };
  const accepting = {
    ...shared('master.workers'),
    balancer,
    drainer,
    offloader,
    roomMaker,
    journal,
    heartbeatMs,
  };
  const log = live.log('master.calls');

  const ticker = every(clock, TICK_MS, () => {
    uptime.tick();
    tracker.checkSilence();
    reachability.tick();
    signIn.tick();
    applications.expire();
    servers.refresh();
    sweeper?.tick();
    if (workersAreBack()) for (const part of [offloader, roomMaker, drainer, repairer]) part.tick();
    decommissioner.tick();
    overviews.tick();
    history.tick();
  });

  sweeper?.tick();

  return {
    failed: journal.failed,
    status,
    attach: (link) => acceptWorker(link, accepting),
    async screen(method, credential) {
      try {
        await access.identify(method, credential);
      } catch (error) {
        metrics.refused(error);
        // That an application is gone may not be stored yet.
        await journal.stored();
        throw error;
      }
    },
    async handle(method, request, signal, credential, dialled) {
      const finish = metrics.calls({ method });
      try {
        const caller = await access.identify(method, credential);
        tracker.noteContact();
        log.debug({ method, user: caller.user }, 'called');
        rate.count(caller.user, method);
        return await dispatch({ handlers, access, audit, history }, method, request, {
          caller,
          signal,
          dialled,
        });
      } catch (error) {
        if (!(error instanceof ShoalError)) log.error({ err: error, method }, 'a call failed');
        metrics.refused(error);
        throw error;
      } finally {
        // A refusal, too, may rest on a change that is not stored yet.
        await journal.stored();
        finish();
      }
    },
    async stop() {
      ticker.cancel();
      repairer.stop();
      sweeper?.stop();
      for (const { session } of tracker.all())
        session?.close(new ShoalError('UNAVAILABLE', 'the master is stopping'));
      await history.stop();
      await Promise.race([journal.stored(), journal.failed]);
    },
  };
}

/** Workers that a frozen leader holds need this long to give it up. */
const FIRST_RETURN_MS = 10_000;
/** Once one is back, the others that are alive are close behind. */
const OTHERS_MS = 3000;
const POLL_MS = 20;

/** Whether the workers that a new master knows from its store have found it, or have had the time. */
function haveReturned(tracker: WorkerTracker, uptime: Uptime): boolean {
  return (
    uptime.now() >= Math.min(FIRST_RETURN_MS, tracker.firstAdmittedAt + OTHERS_MS) ||
    !tracker.all().some(({ awaited }) => awaited)
  );
}

/** Gives a wait for that. The master places and repairs nothing before. */
function awaitReturns(
  tracker: WorkerTracker,
  uptime: Uptime,
  clock: Clock,
): (signal: AbortSignal) => Promise<void> {
  return async (signal) => {
    while (!haveReturned(tracker, uptime)) await sleep(clock, POLL_MS, signal);
  };
}
