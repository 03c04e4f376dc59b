import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { formatAddress } from '#common/address';
import type { ControlChannel } from '#common/control/channel';
import type { Daemon, ProcessReading } from '#common/daemon';
import { ConnectionPool } from '#common/data/connection-pool';
import { messageOf, ShoalError } from '#common/errors';
import { Meter } from '#common/metrics';
import { MIB } from '#common/protocol/limits';
import type { Heartbeat } from '#common/protocol/messages';
import { type Clock, every } from '#common/runtime/clock';
import type { Network } from '#common/runtime/network';
import type { Place } from '#common/runtime/place';
import type { Random } from '#common/runtime/random';
import { socketName } from '#common/runtime/unix-socket';
import { deferred, within } from '#common/runtime/waiting';
import type { Keyring } from '#common/security/keyring';
import type { Settings } from '#common/settings/index';
import { LiveSettings } from '#common/settings/live';
import { Commands } from './control/commands.ts';
import { heartbeatOf } from './control/heartbeat.ts';
import { MasterLink } from './control/master-link.ts';
import { peerIntroduction } from './control/peer-introduction.ts';
import { Puller } from './control/puller.ts';
import { VitalsMeter } from './control/vitals.ts';
import type { Disk } from './disk/disk.ts';
import { ChunkBuffers } from './fetch/chunk-buffers.ts';
import { Cursors } from './fetch/cursors.ts';
import { Fetches } from './fetch/fetches.ts';
import { OpenPlans } from './fetch/open-plans.ts';
import { gaugeStores, type WorkerMetrics, workerMetrics } from './metrics.ts';
import { openStores } from './open-stores.ts';
import { Forwarder } from './push/forwarder.ts';
import { Pushes } from './push/pushes.ts';
import { DataServer } from './server/data-server.ts';
import { Storage } from './storage/storage.ts';
import type { Store } from './storage/store.ts';
import { startUpkeep } from './storage/upkeep.ts';
import { Pacer } from './tenants/pacer.ts';

/** Larger chunks barely pipeline, so `rss.worker.fetch.chunk.size` only ever lowers this. */
const CHUNK_BYTES = 2 * MIB;
const TRIM_PLANS_MS = 60_000;

export interface WorkerEnvironment {
  readonly clock: Clock;
  readonly random: Random;
  readonly network: Network;
  readonly disk: Disk;
  /** The worker closes it when it stops. */
  readonly channel: ControlChannel;
  readonly log: Logger;
  readonly live?: LiveSettings;
  readonly readProcess?: (() => ProcessReading) | undefined;
  readonly registry: Registry;
  readonly keyring?: Keyring | undefined;
  readonly place?: Place;
  readonly bindHost: string;
  readonly advertiseHost: string;
}

/** Assembles a worker. It serves reads at once, and `started` resolves when it has registered. */
export async function createWorker(settings: Settings, environment: WorkerEnvironment): Promise<Daemon> {
  const {
    clock,
    random,
    network,
    channel,
    keyring,
    readProcess,
    bindHost,
    advertiseHost: host,
  } = environment;
  const live = environment.live ?? new LiveSettings(settings, environment.log);
  const sampleRate = settings['metrics.system.sample.rate'];
  const meter = new Meter({ ...environment, prefix: 'shoal_worker', sampleRate });
  const metrics = workerMetrics(meter);
  const failure = deferred<never>();
  let announce = (): void => undefined;
  const healthChanged = ({ health, directory }: Store): void => {
    const text = `directory ${directory.base} is ${health.state}${health.problem && ': '}${health.problem}`;
    live.log('worker.storage.health')[health.state === 'healthy' ? 'info' : 'warn'](text);
    announce();
    if (health.state === 'failed' && !settings['worker.unavailable.dirs.remove']) {
      failure.reject(
        new ShoalError('UNAVAILABLE', `${text} (and rss.worker.unavailable.dirs.remove is false)`),
      );
    }
  };
  const stores = await openStores(settings, { ...environment, live, metrics, healthChanged });
  const incarnation = random.hex(8);
  const storage = new Storage(stores, incarnation);
  const peers = new ConnectionPool(
    network,
    clock,
    1,
    keyring && peerIntroduction.bind(null, keyring, random),
  );
  const plans = new OpenPlans(clock);
  const server = dataServer(settings, environment, { live, storage, peers, plans, metrics, incarnation });
  gaugeStores(meter, stores);
  meter.gauge('connections', 'Open data connections.', () => server.connections);

  const ports = await listen(server, { host: bindHost, socket: socketName(incarnation) }, settings).catch(
    async (error: unknown) => {
      server.close();
      await closeStores(stores, clock, settings['flush.timeout']);
      throw error;
    },
  );
  const identity = {
    cluster: settings['cluster.name'],
    worker: stores[0]!.directory.identity.worker,
    incarnation,
  };
  const puller = new Puller({ peers, clock, metrics, live });
  const vitals = readProcess && new VitalsMeter(metrics, readProcess, clock);
  const heartbeat = (): Heartbeat => ({ ...heartbeatOf(stores), vitals: vitals?.latest() ?? null });
  const link = new MasterLink({
    ...{ channel, clock, heartbeat },
    log: live.log('worker.control'),
    commands: new Commands({ storage, puller, live, clock, flushTimeoutMs: settings['flush.timeout'] }),
    masterName: settings['master.address'].map(formatAddress).join(','),
    registerTimeoutMs: settings['register.worker.timeout'],
    usage: (all) => storage.accounts.changes(all),
    registration: () => ({
      ...{ ...identity, host, ...ports, ...environment.place },
      tags: [...(settings['worker.tags'] ?? [])],
      slotsPerStore: settings['worker.flush.queue.capacity'],
      maxSlots: Math.max(0, settings['worker.numSlots']),
      stores: stores.map((store) => store.report()),
    }),
  });
  announce = link.sendHeartbeat.bind(link);
  storage.accounts.report = link.sendUsage.bind(link);
  const timers = startUpkeep(storage, clock, {
    maxAgeMs: settings['worker.flush.maxAge'],
    checkEveryMs: settings['disk.check.interval'],
    monitor: settings['device.monitor.enabled'],
    leftoverAgeMs: settings['expire.nonEmptyDir.duration'],
    emptyLeftoverAgeMs: settings['expire.emptyDir.duration'],
    leftoversPerSweep: settings['expire.nonEmptyDir.cleanUp.threshold'],
  });
  const trimming = every(clock, TRIM_PLANS_MS, plans.trim.bind(plans));
  const ended = deferred();
  Promise.race([link.dismissed, failure.promise]).then(ended.resolve, ended.reject);

  return {
    bindHost,
    address: formatAddress({ host, port: ports.pushPort }),
    started: link.registered,
    ended: ended.promise,
    notReady: () => link.problem,
    status: () => ({ ...identity, host, ...ports, registered: !link.problem, ...heartbeat() }),
    async stop() {
      link.stop();
      vitals?.stop();
      server.close();
      peers.close();
      for (const timer of [...timers, trimming]) timer.cancel();
      await closeStores(stores, clock, settings['flush.timeout']).finally(channel.close.bind(channel));
    },
  };
}

interface ServerNeeds {
  readonly live: LiveSettings;
  readonly storage: Storage;
  readonly peers: ConnectionPool;
  readonly plans: OpenPlans;
  readonly metrics: WorkerMetrics;
  readonly incarnation: string;
}

function dataServer(
  settings: Settings,
  environment: WorkerEnvironment,
  { live, storage, peers, plans, metrics, incarnation }: ServerNeeds,
): DataServer {
  const forwarder = new Forwarder(peers, environment.clock, metrics, settings['worker.replicate.numThreads']);
  const chunkBytes = Math.min(CHUNK_BYTES, settings['worker.fetch.chunk.size']);
  const buffers = new ChunkBuffers(chunkBytes);
  const pacer = new Pacer(environment.clock);
  return new DataServer({
    ...{ ...environment, storage, pacer, incarnation },
    keyring: environment.keyring,
    log: live.log('worker.server'),
    maxConnections: settings['limit.connections'],
    pushes: new Pushes({ storage, forwarder, pacer, metrics, live }),
    fetches: new Fetches(storage),
    newCursors: () => new Cursors(buffers, plans, metrics),
    closeIdle: settings['worker.closeIdleConnections'],
  });
}

async function listen(
  server: DataServer,
  { host, socket }: { host: string; socket: string },
  settings: Settings,
): Promise<{ pushPort: number; fetchPort: number }> {
  const pushPort = await server.listen(
    { host, socket, port: settings['pushserver.port'] },
    'rss.pushserver.port',
  );
  const port = settings['fetchserver.port'];
  return {
    pushPort,
    fetchPort: port === pushPort ? port : await server.listen({ host, port }, 'rss.fetchserver.port'),
  };
}

/** Closes every store that can be closed, and then reports those that could not. */
async function closeStores(stores: readonly Store[], clock: Clock, timeoutMs: number): Promise<void> {
  const problems: string[] = [];
  const close = async (store: Store): Promise<void> => {
    await within(clock, timeoutMs, 'the last flush', store.close()).catch((error: unknown) => {
      problems.push(`${store.directory.base}: ${messageOf(error)}`);
    });
    await store.directory.unlock();
  };
  await Promise.all(stores.map(close));
  if (problems.length > 0)
    throw new ShoalError('UNAVAILABLE', `not everything was saved in ${problems.join('; ')}`);
}
