import type { Registry } from 'prom-client';
import type { ProcessReading } from '#common/daemon';
import { getOrAdd } from '#common/collections';
import { ConnectionPool } from '#common/data/connection-pool';
import { ShoalError } from '#common/errors';
import { Meter } from '#common/metrics';
import { MIB } from '#common/protocol/limits';
import { type Clock, every } from '#common/runtime/clock';
import type { Network } from '#common/runtime/network';
import type { Random } from '#common/runtime/random';
import { socketName } from '#common/runtime/unix-socket';
import type { Keyring } from '#common/security/keyring';
import type { LiveSettings } from '#common/settings/live';
import { Commands } from '../control/commands.ts';
import { heartbeatOf } from '../control/heartbeat.ts';
import { peerIntroduction } from '../control/peer-introduction.ts';
import { PeerWatch } from '../control/peer-watch.ts';
import { Puller } from '../control/puller.ts';
import { VitalsMeter } from '../control/vitals.ts';
import type { Disk } from '../disk/disk.ts';
import { ChunkMemory } from '../fetch/chunk-memory.ts';
import { Cursors } from '../fetch/cursors.ts';
import { Fetches } from '../fetch/fetches.ts';
import { OpenPlans } from '../fetch/open-plans.ts';
import { gaugeStores, type WorkerMetrics, workerMetrics } from '../metrics.ts';
import { closeStores, openStores } from '../open-stores.ts';
import { Forwarder } from '../push/forwarder.ts';
import { Pushes } from '../push/pushes.ts';
import { DataServer } from '../server/data-server.ts';
import type { Directory } from '../storage/directory.ts';
import { Storage } from '../storage/storage.ts';
import type { Store } from '../storage/store.ts';
import { startUpkeep } from '../storage/upkeep.ts';
import { Pacer } from '../tenants/pacer.ts';
import type { IoThread, ThreadEvents, ThreadPlan } from './io-thread.ts';

/** Larger chunks barely pipeline, so `rss.worker.fetch.chunk.size` only ever lowers this. */
const CHUNK_BYTES = 2 * MIB;
const TRIM_PLANS_MS = 60_000;

type Plan = Omit<ThreadPlan, 'directories'>;

export interface ThreadEnvironment {
  readonly clock: Clock;
  readonly random: Random;
  readonly network: Network;
  readonly disk: Disk;
  readonly live: LiveSettings;
  readonly registry: Registry;
  readonly keyring?: Keyring | undefined;
  readonly readProcess?: (() => ProcessReading) | undefined;
}

/** Serves these directories from the calling thread. */
export async function createIoThread(
  plan: Plan,
  directories: readonly Directory[],
  events: Omit<ThreadEvents, 'fellBehind'>,
  environment: ThreadEnvironment,
): Promise<IoThread> {
  const { settings, incarnation } = plan;
  const { clock, random, network, live, keyring, readProcess } = environment;
  const sampleRate = settings['metrics.system.sample.rate'];
  const meter = new Meter({ ...environment, prefix: 'shoal_worker', sampleRate });
  const metrics = workerMetrics(meter);
  const healthChanged = ({ health, directory }: Store): void => {
    const text = `directory ${directory.base} is ${health.state}${health.problem && ': '}${health.problem}`;
    live.log('worker.storage.health')[health.state === 'healthy' ? 'info' : 'warn'](text);
    events.healthChanged();
    if (health.state === 'failed' && !settings['worker.unavailable.dirs.remove'])
      events.failed(
        new ShoalError('UNAVAILABLE', `${text} (and rss.worker.unavailable.dirs.remove is false)`),
      );
  };
  const stores = await openStores(directories, settings, { ...environment, metrics, healthChanged });
  const storage = new Storage(stores, incarnation, clock);
  storage.accounts.report = events.used;
  const peers = new ConnectionPool(
    network,
    clock,
    1,
    keyring && peerIntroduction.bind(null, keyring, random),
  );
  const watch = new PeerWatch(peers, clock, events.healthChanged);
  const plans = new OpenPlans(clock);
  const server = dataServer(plan, environment, { storage, peers, watch, plans, metrics });
  gaugeStores(meter, stores);
  meter.gauge('connections', 'Open data connections.', () => server.connections);

  const ports = await listen(server, plan).catch(async (error: unknown) => {
    server.close();
    await closeStores(stores, clock, settings['flush.timeout']);
    throw error;
  });
  const bytesPerSecond = (): number => live.get('worker.repair.rate') / plan.count;
  const puller = new Puller({ peers, watch, clock, metrics, bytesPerSecond });
  const commands = new Commands({ storage, puller, live, clock, flushTimeoutMs: settings['flush.timeout'] });
  const vitals = readProcess && new VitalsMeter(metrics, readProcess, clock);
  const timers = startUpkeep(storage, clock, {
    maxAgeMs: settings['worker.flush.maxAge'],
    checkEveryMs: settings['disk.check.interval'],
    monitor: settings['device.monitor.enabled'],
    leftoverAgeMs: settings['expire.nonEmptyDir.duration'],
    emptyLeftoverAgeMs: settings['expire.emptyDir.duration'],
    leftoversPerSweep: settings['expire.nonEmptyDir.cleanUp.threshold'],
    scrubEveryMs: settings['worker.scrub.interval'],
    scrubBytesPerSecond: () => live.get('worker.scrub.rate'),
  });
  timers.push(every(clock, TRIM_PLANS_MS, plans.trim.bind(plans)));

  return {
    begin: commands.begin.bind(commands),
    run: commands.run.bind(commands),
    heartbeat: () => ({
      ...heartbeatOf(stores, { incarnation, ...ports }, clock.now()),
      unreachable: watch.unreachable,
      vitals: vitals?.latest() ?? null,
    }),
    usage: (all) => storage.accounts.changes(all),
    metrics: () => environment.registry.getMetricsAsJSON(),
    close() {
      server.close();
      watch.stop();
      peers.close();
      vitals?.stop();
      for (const timer of timers) timer.cancel();
      return closeStores(stores, clock, settings['flush.timeout']);
    },
  };
}

interface ServerNeeds {
  readonly storage: Storage;
  readonly peers: ConnectionPool;
  readonly watch: PeerWatch;
  readonly plans: OpenPlans;
  readonly metrics: WorkerMetrics;
}

function dataServer(
  { settings, incarnation, index, count }: Plan,
  environment: ThreadEnvironment,
  { storage, peers, watch, plans, metrics }: ServerNeeds,
): DataServer {
  const { clock, live, keyring } = environment;
  const forwarder = new Forwarder(peers, watch, metrics, settings['worker.replicate.numThreads']);
  const chunkBytes = Math.min(CHUNK_BYTES, settings['worker.fetch.chunk.size']);
  // A hung directory holds only its own.
  const memories = new Map<Store, ChunkMemory>();
  const memoryOf = (store: Store): ChunkMemory =>
    getOrAdd(memories, store, () => new ChunkMemory(clock, chunkBytes, store.arena.capacityBytes));
  const pacer = new Pacer(clock);
  return new DataServer({
    ...{ ...environment, storage, pacer, incarnation, keyring },
    log: live.log('worker.server'),
    maxConnections: Math.max(1, Math.ceil((settings['limit.connections'] - index) / count)),
    pushes: new Pushes({ storage, forwarder, pacer, metrics, live }),
    fetches: new Fetches(storage, chunkBytes),
    newCursors: () => new Cursors(memoryOf, plans, metrics),
    closeIdle: settings['worker.closeIdleConnections'],
  });
}

async function listen(
  server: DataServer,
  { settings, index, incarnation, bindHost: host }: Plan,
): Promise<{ pushPort: number; fetchPort: number }> {
  const portOf = (key: 'pushserver.port' | 'fetchserver.port'): number =>
    settings[key] && settings[key] + index;
  const socket = socketName(incarnation);
  return {
    pushPort: await server.listen({ host, socket, port: portOf('pushserver.port') }, 'rss.pushserver.port'),
    fetchPort: await server.listen({ host, port: portOf('fetchserver.port') }, 'rss.fetchserver.port'),
  };
}
