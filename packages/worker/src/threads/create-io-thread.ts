import type { Registry } from 'prom-client';
import { getOrAdd } from '#common/collections';
import type { ProcessReading } from '#common/daemon';
import { ConnectionPool } from '#common/data/connection-pool';
import { ShoalError } from '#common/errors';
import { Meter } from '#common/metrics';
import type { ObjectStore } from '#common/remote/object-store';
import { type Clock, every } from '#common/runtime/clock';
import type { Network } from '#common/runtime/network';
import type { Random } from '#common/runtime/random';
import { socketName } from '#common/runtime/unix-socket';
import type { Keyring } from '#common/security/keyring';
import type { LiveSettings } from '#common/settings/live';
import { Commands } from '../control/commands.ts';
import { heartbeatOf } from '../control/heartbeat.ts';
import { VitalsMeter } from '../control/vitals.ts';
import type { Disk } from '../disk/disk.ts';
import { ChunkMemory } from '../fetch/chunk-memory.ts';
import { Cursors } from '../fetch/cursors.ts';
import { Fetches } from '../fetch/fetches.ts';
import { OpenPlans } from '../fetch/open-plans.ts';
import { workerMetrics } from '../metrics.ts';
import { Pushes } from '../push/pushes.ts';
import { Forwarder } from '../replication/forwarder.ts';
import { peerAuthenticator } from '../replication/peer-proof.ts';
import { PeerWatch } from '../replication/peer-watch.ts';
import { Puller } from '../replication/puller.ts';
import { DataServer } from '../server/data-server.ts';
import { type Directory, type Report, Storage } from '../storage/index.ts';
import { Accounts } from '../tenants/accounts.ts';
import { Pacer } from '../tenants/pacer.ts';
import type { IoThread, ThreadEvents, ThreadPlan } from './io-thread.ts';
import { storageOptions } from './storage-options.ts';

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
  /** The thread closes it. */
  readonly remote?: ObjectStore | undefined;
  readonly readProcess?: (() => ProcessReading) | undefined;
}

/** Assembles the parts that serve these directories from the calling thread. */
export async function createIoThread(
  plan: Plan,
  directories: readonly Directory[],
  events: Omit<ThreadEvents, 'fellBehind'>,
  environment: ThreadEnvironment,
): Promise<IoThread> {
  const { settings, incarnation, index, count } = plan;
  const { clock, random, network, live, keyring, readProcess } = environment;
  const sampleRate = settings['metrics.system.sample.rate'];
  const meter = new Meter({ ...environment, prefix: 'shoal_worker', sampleRate });
  const metrics = workerMetrics(meter);
  const options = { ...environment, ...storageOptions(settings, live), meter, metrics };
  const healthChanged = ({ path, health, problem }: Report): void => {
    const text = `directory ${path} is ${health}${problem && ': '}${problem}`;
    options.logs.health[health === 'healthy' ? 'info' : 'warn'](text);
    events.healthChanged();
    if (health === 'failed' && !options.toleratesFailed)
      events.failed(
        new ShoalError('UNAVAILABLE', `${text} (and rss.worker.unavailable.dirs.remove is false)`),
      );
  };
  const storage: Storage = new Storage(directories, options, {
    healthChanged,
    tierChanged: events.healthChanged,
    loaded: () => commands.storeLoaded(),
  });
  const accounts = new Accounts({ storage, clock, report: events.used });
  const peers = new ConnectionPool(
    network,
    clock,
    1,
    keyring && peerAuthenticator.bind(null, keyring, random),
  );
  const watch = new PeerWatch(peers, clock, events.healthChanged);
  const parts = {
    ...environment,
    storage,
    accounts,
    peers,
    watch,
    metrics,
    incarnation,
    keyring,
    pacer: new Pacer(clock),
  };
  const puller = new Puller({ ...parts, bytesPerSecond: () => live.get('worker.repair.rate') / count });
  const commands = new Commands({ ...parts, puller });
  await storage.start();

  const forwarder = new Forwarder(peers, watch, metrics, settings['worker.replicate.numThreads']);
  const chunkBytes = settings['worker.fetch.chunk.size'];
  const plans = new OpenPlans(clock);
  // Each medium has its own, so a hung directory or object store holds no other's memory.
  const memories = new Map<string, ChunkMemory>();
  const memoryOf = (place: string): ChunkMemory =>
    getOrAdd(
      memories,
      place,
      () => new ChunkMemory(clock, chunkBytes, options.buffers * options.bufferBytes),
    );
  let departing = false;
  const server = new DataServer({
    ...parts,
    log: live.log('worker.server'),
    maxConnections: Math.max(1, Math.ceil((settings['limit.connections'] - index) / count)),
    pushes: new Pushes({ ...parts, forwarder, maxLocationBytes: () => live.get('worker.location.maxSize') }),
    fetches: new Fetches(clock, storage, chunkBytes),
    newCursors: () => new Cursors({ storage, memoryOf, plans, metrics, isDeparting: () => departing }),
    closeIdle: settings['worker.closeIdleConnections'],
  });
  meter.gauge('connections', 'Open data connections.', () => server.connections);
  const vitals = readProcess && new VitalsMeter(metrics, readProcess, clock);
  const trimming = every(clock, TRIM_PLANS_MS, () => plans.trim());
  const close = (): Promise<void> => {
    server.close();
    watch.stop();
    peers.close();
    vitals?.stop();
    trimming.cancel();
    return storage.close();
  };
  const ports = await listen(server, plan).catch(async (error: unknown) => {
    await close();
    throw error;
  });

  return {
    begin: () => commands.begin(),
    run: (command, signal) => commands.run(command, signal),
    heartbeat: () => ({
      ...heartbeatOf(storage, { incarnation, ...ports }, clock.now()),
      unreachable: watch.unreachable,
      vitals: vitals?.latest() ?? null,
    }),
    usage: (all) => accounts.changes(all),
    metrics: () => environment.registry.getMetricsAsJSON(),
    depart() {
      departing = true;
      return storage.flush();
    },
    close,
  };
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
