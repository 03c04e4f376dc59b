import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { type ControlService, type Handlers, type Method, METHODS } from '#common/control/channel';
import type { ReplyName, RequestName } from '#common/control/channel';
import { ShoalError } from '#common/errors';
import { Meter } from '#common/metrics';
import { type ClusterStatus, decode, encode } from '#common/protocol/messages';
import { type Clock, every } from '#common/runtime/clock';
import type { Random } from '#common/runtime/random';
import type { Settings } from '#common/settings/index';
import { Applications } from './applications.ts';
import { clusterStatus } from './cluster-status.ts';
import { type Group, masterHandlers } from './handlers.ts';
import { Decommissioner } from './healing/decommissioner.ts';
import { Repairer } from './healing/repairer.ts';
import { Verifier } from './healing/verifier.ts';
import { masterMetrics } from './metrics.ts';
import { Placer } from './placement/placer.ts';
import { Locations } from './shuffles/locations.ts';
import { Shuffles } from './shuffles/shuffles.ts';
import { loadCatalog } from './state/load-catalog.ts';
import { Journal } from './store/journal.ts';
import type { KeyValueStore } from './store/key-value-store.ts';
import { TICK_MS, Uptime } from './uptime.ts';
import { awaitReturns } from './workers/await-returns.ts';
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
}

export interface Master extends ControlService {
  /** Rejects if the master cannot go on. */
  readonly failed: Promise<never>;
  status(): ClusterStatus;
  /** The store stays open. */
  stop(): Promise<void>;
}

/** Assembles a master from its stored state. */
export async function createMaster(settings: Settings, environment: MasterEnvironment): Promise<Master> {
  const { store, clock, random, log, group } = environment;
  const journal = new Journal(store);
  const catalog = await loadCatalog(store, {
    cluster: settings['cluster.name'],
    storeName: group ? "the masters' state in etcd" : settings['master.storage.dir'],
    random,
    emit: journal.record.bind(journal),
  });
  await Promise.race([journal.stored(), journal.failed]);

  const uptime = new Uptime(clock);
  const registry = new WorkerRegistry(catalog, uptime, log, settings['worker.timeout']);
  const status = (): ClusterStatus => ({
    ...clusterStatus(catalog, registry, repairer),
    masters: group?.masters() ?? [],
  });
  const sampleRate = settings['metrics.system.sample.rate'];
  const metrics = masterMetrics(new Meter({ ...environment, prefix: 'shoal_master', sampleRate }), status);
  const placer = new Placer(catalog, registry, random);
  const shared = { catalog, registry, placer, metrics, clock, uptime, log };
  const locations = new Locations({ ...shared, parallelism: settings['rpc.max.parallelism'] });
  const shuffles = new Shuffles({ ...shared, locations });
  const applications = new Applications({
    ...shared,
    shuffles,
    defaultTtlMs: settings['application.timeout'],
  });
  const verifier = new Verifier({ ...shared, shuffles, patienceMs: settings['worker.timeout'] });
  const repairer: Repairer = new Repairer({ ...shared, locations });
  const decommissioner = new Decommissioner({ ...shared, repairer });

  const workersBack = awaitReturns(registry, uptime, clock);
  const parts = { catalog, applications, shuffles, locations, verifier, decommissioner, status, workersBack };
  const handlers = masterHandlers({ ...parts, group });
  const heartbeatMs = Math.ceil(Math.min(MAX_HEARTBEAT_MS, settings['worker.timeout'] / 4));

  const ticker = every(clock, TICK_MS, () => {
    uptime.tick();
    registry.checkSilence();
    applications.expire();
    repairer.tick();
    decommissioner.tick();
  });

  return {
    failed: journal.failed,
    status,
    attach: (link) => acceptWorker(link, { ...shared, journal, heartbeatMs }),
    async handle(method, request, signal) {
      const finish = metrics.calls({ method });
      registry.noteContact();
      try {
        return await dispatch(handlers, method, request, signal);
      } catch (error) {
        if (!(error instanceof ShoalError)) log.error({ err: error, method }, 'a call failed');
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

// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- it ties the request to its handler
async function dispatch<M extends Method>(
  handlers: Handlers,
  method: M,
  request: Uint8Array,
  signal: AbortSignal,
): Promise<Uint8Array> {
  const reply = await handlers[method](decode<RequestName<M>>(METHODS[method][0], request), signal);
  return encode<ReplyName<M>>(METHODS[method][1], reply);
}
