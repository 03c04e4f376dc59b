import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { ControlService } from '#common/control/channel';
import { ShoalError } from '#common/errors';
import { Meter } from '#common/metrics';
import type { ClusterStatus } from '#common/protocol/messages';
import { type Clock, every } from '#common/runtime/clock';
import type { Random } from '#common/runtime/random';
import type { Keyring } from '#common/security/keyring';
import type { Settings } from '#common/settings/index';
import { Applications } from './applications.ts';
import { clusterStatus } from './cluster-status.ts';
import { dispatch } from './dispatch.ts';
import { type Group, masterHandlers } from './handlers.ts';
import { Decommissioner } from './healing/decommissioner.ts';
import { Repairer } from './healing/repairer.ts';
import { Verifier } from './healing/verifier.ts';
import { masterMetrics } from './metrics.ts';
import { Balancer } from './placement/balancer.ts';
import { Placer } from './placement/placer.ts';
import { Allowances } from './quotas/allowances.ts';
import { Quotas } from './quotas/quotas.ts';
import { Access } from './security/access.ts';
import type { Audit } from './security/audit-log.ts';
import { CallRate } from './security/call-rate.ts';
import { Locations } from './shuffles/locations.ts';
import { Shuffles } from './shuffles/shuffles.ts';
import { loadCatalog } from './state/load-catalog.ts';
import { Journal } from './store/journal.ts';
import type { KeyValueStore } from './store/key-value-store.ts';
import { TICK_MS, Uptime } from './uptime.ts';
import { awaitReturns, haveReturned } from './workers/await-returns.ts';
import { acceptWorker } from './workers/worker-gate.ts';
import { WorkerRegistry } from './workers/worker-registry.ts';

const MAX_HEARTBEAT_MS = 1000;

export interface MasterEnvironment {
  readonly store: KeyValueStore;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Logger;
  readonly registry: Registry;
  /** Given to the leader of a group. */
  readonly group?: Group;
  readonly keyring?: Keyring | undefined;
  readonly audit?: Audit;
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
  const { store, clock, random, log, group, keyring, audit } = environment;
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
  const registry = new WorkerRegistry(catalog, uptime, log, settings['worker.timeout']);
  const quotas = new Quotas(catalog, registry, settings);
  const allowances = new Allowances(catalog, registry, quotas);
  const access = new Access({ catalog, random, keyring });
  const rate = new CallRate(clock, settings['limit.callsPerSecond']);
  const status = (user?: string): ClusterStatus => ({
    ...clusterStatus(catalog, registry, repairer),
    applications: applications.statuses(user),
    masters: group?.masters() ?? [],
  });
  const sampleRate = settings['metrics.system.sample.rate'];
  const metrics = masterMetrics(new Meter({ ...environment, prefix: 'shoal_master', sampleRate }), status);
  const placer = new Placer(catalog, registry, random);
  const shared = { catalog, registry, placer, quotas, allowances, access, metrics, clock, uptime, log };
  const locations = new Locations({ ...shared, parallelism: settings['rpc.max.parallelism'] });
  const balancer = new Balancer({ ...shared, locations });
  const shuffles = new Shuffles({ ...shared, locations });
  const applications: Applications = new Applications({
    ...shared,
    shuffles,
    defaultTtlMs: settings['application.timeout'],
  });
  const verifier = new Verifier({ ...shared, shuffles, patienceMs: settings['worker.timeout'] });
  const repairer: Repairer = new Repairer({ ...shared, locations });
  const decommissioner = new Decommissioner({ ...shared, repairer });

  const workersBack = awaitReturns(registry, uptime, clock);
  const parts = { catalog, applications, shuffles, locations, verifier, decommissioner, status, workersBack };
  const handlers = masterHandlers({ ...parts, quotas, allowances, group });
  const heartbeatMs = Math.ceil(Math.min(MAX_HEARTBEAT_MS, settings['worker.timeout'] / 4));

  const ticker = every(clock, TICK_MS, () => {
    uptime.tick();
    registry.checkSilence();
    applications.expire();
    if (haveReturned(registry, uptime)) repairer.tick();
    decommissioner.tick();
  });

  return {
    failed: journal.failed,
    status,
    attach: (link) => acceptWorker(link, { ...shared, balancer, journal, heartbeatMs }),
    async screen(method, credential) {
      try {
        access.identify(method, credential);
      } catch (error) {
        metrics.refused(error);
        // That an application is gone may not be stored yet.
        await journal.stored();
        throw error;
      }
    },
    async handle(method, request, signal, credential) {
      const finish = metrics.calls({ method });
      try {
        const caller = access.identify(method, credential);
        registry.noteContact();
        rate.count(caller.user, method);
        return await dispatch({ handlers, access, audit }, method, request, caller, signal);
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
      for (const { session } of registry.all())
        session?.close(new ShoalError('UNAVAILABLE', 'the master is stopping'));
      await Promise.race([journal.stored(), journal.failed]);
    },
  };
}
