import type { Logger } from 'pino';
import { Registry } from 'prom-client';
import { formatAddress } from '#common/address';
import type { ControlChannel } from '#common/control/channel';
import type { Daemon } from '#common/daemon';
import type { Place } from '#common/runtime/place';
import { deferred, ignore } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/keys';
import { LiveSettings } from '#common/settings/live';
import { HandOver } from './control/hand-over.ts';
import { MasterLink } from './control/master-link.ts';
import { mergeMetrics } from './metrics.ts';
import { cannotUse, lockDirectories } from './storage/index.ts';
import { createIoThread, type ThreadEnvironment } from './threads/create-io-thread.ts';
import type { IoThread, ThreadEvents, ThreadPlan } from './threads/io-thread.ts';
import { Threads } from './threads/threads.ts';

export interface WorkerEnvironment extends Omit<ThreadEnvironment, 'live'> {
  /** The worker closes it when it stops. */
  readonly channel: ControlChannel;
  readonly log: Logger;
  readonly live?: LiveSettings;
  readonly place?: Place;
  readonly bindHost: string;
  readonly advertiseHost: string;
  /** Without this, the calling thread serves every directory. */
  readonly startThread?: (plan: ThreadPlan, events: ThreadEvents) => Promise<IoThread>;
}

/** Assembles a worker. It serves reads at once, and `started` resolves when it has registered. */
export async function createWorker(settings: Settings, environment: WorkerEnvironment): Promise<Daemon> {
  const { clock, random, disk, channel, bindHost, advertiseHost: host } = environment;
  const live = environment.live ?? new LiveSettings(settings, environment.log);
  const cluster = settings['cluster.name'];
  const directories = await lockDirectories(settings, {
    disk,
    clock,
    random,
    log: live.log('worker.storage.health'),
  });
  const identity = { cluster, worker: directories[0]!.identity.worker, incarnation: random.hex(8) };
  const ended = deferred();
  // Until there is a link there is nobody to tell, and its welcome has everything reported.
  let linked: MasterLink | undefined = undefined;
  const events: ThreadEvents = {
    healthChanged: () => linked?.sendHeartbeat(),
    fellBehind: () => linked?.registerAgain(),
    used: (usage) => linked?.sendUsage(usage),
    failed: ended.reject,
  };

  const count = environment.startThread ? settings['worker.threads'] : 1;
  const registry = count > 1 ? new Registry() : environment.registry;
  const threads = await Threads.start(count, async (index) => {
    const own = directories.filter((_, at) => at % count === index);
    const incarnation = index === 0 ? identity.incarnation : `${identity.incarnation}.${index}`;
    const plan = { settings, index, count, incarnation, bindHost };
    if (index === 0) return createIoThread(plan, own, events, { ...environment, live, registry });
    // A lock belongs to the thread that took it.
    for (const directory of own) await directory.unlock();
    return environment.startThread!({ ...plan, directories: own.map((one) => one.plan) }, events);
  });
  const { stores } = threads.heartbeat();
  if (stores.every(({ health }) => health === 'failed')) {
    await threads.close().catch(ignore);
    throw cannotUse(stores[0]!.path, stores[0]!.problem);
  }
  if (count > 1)
    mergeMetrics(await registry.getMetricsAsJSON(), () => threads.metrics(), environment.registry);

  const { pushPort, fetchPort } = stores[0]!;
  const where = { ...identity, host, pushPort, fetchPort };
  const link = (linked = new MasterLink({
    channel,
    clock,
    log: live.log('worker.control'),
    commands: threads,
    masterName: settings['master.address'].map(formatAddress).join(','),
    registerTimeoutMs: settings['register.worker.timeout'],
    heartbeat: () => threads.heartbeat(),
    usage: (all) => threads.usage(all),
    registration: () => ({
      ...where,
      ...environment.place,
      tags: [...(settings['worker.tags'] ?? [])],
      slotsPerStore: settings['worker.flush.queue.capacity'],
      maxSlots: Math.max(0, settings['worker.numSlots']),
      stores: threads.heartbeat().stores,
    }),
  }));
  void link.exitRequested.then(ended.resolve);
  const handOver = new HandOver({ link, threads, settings, clock, log: live.log('worker.control') });

  return {
    bindHost,
    address: formatAddress({ host, port: pushPort }),
    started: link.registered,
    ended: ended.promise,
    notReady: () => link.problem,
    handOver: (departure, signal) => handOver.run(departure, signal),
    status: () => ({ ...where, registered: !link.problem, ...threads.heartbeat() }),
    async stop() {
      link.stop();
      await threads.close().finally(channel.close.bind(channel));
    },
  };
}
