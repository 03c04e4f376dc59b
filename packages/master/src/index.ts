import { join } from 'node:path';
import { formatAddress } from '#common/address';
import type { Daemon, DaemonContext } from '#common/daemon';
import type { ObjectStore } from '#common/remote/object-store';
import { openCheckedStore } from '#common/remote/open-checked';
import { systemClock } from '#common/runtime/clock';
import { resolveBindHost } from '#common/runtime/exposure';
import { systemRandom } from '#common/runtime/random';
import { ignore } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/keys';
import { consoleLink } from './console-link.ts';
import { listen } from './grpc/listen.ts';
import type { GrpcServer } from './grpc/server.ts';
import { createMaster, type Master } from './master.ts';
import { ownCalls } from './own-calls.ts';
import { auditLog } from './security/audit-log.ts';
import { LevelArchive } from './store/level-archive.ts';
import { openLevelStore } from './store/level-store.ts';

/** Starts a master on the real clock, disk and network. */
export async function startMaster(settings: Settings, context: DaemonContext): Promise<Daemon> {
  const remote = await openCheckedStore(settings, context.log);
  if (!settings.ha) return startSingleMaster(settings, context, remote);
  const { startGroupMaster } = await import('./ha/start.ts');
  return startGroupMaster(settings, settings.ha, { ...context, log: context.live.log('master.ha') }, remote);
}

async function startSingleMaster(
  settings: Settings,
  context: DaemonContext,
  remote?: ObjectStore,
): Promise<Daemon> {
  const configured = settings['master.address'][0]!;
  const host = await resolveBindHost(settings['bind.host'] ?? configured.host, settings);
  const store = await openLevelStore(settings['master.storage.dir']);
  const archive = new LevelArchive(join(settings['master.storage.dir'], 'history'), store);
  let master: Master | undefined;
  let server: GrpcServer | undefined;
  const stop = async (): Promise<void> => {
    server?.close();
    // A store that has failed was reported through `ended`.
    await master?.stop().catch(ignore);
    remote?.close();
    await archive.close();
    await store.close();
  };
  try {
    const audit = auditLog(settings['audit.file'], context.log, store.spare);
    master = await createMaster(settings, {
      ...context,
      store,
      archive,
      audit,
      remote,
      consoleLink: consoleLink(settings, context, { listed: configured.host, bound: host }),
      clock: systemClock,
      random: systemRandom,
    });
    server = await listen(master, { host, port: configured.port }, settings, context);
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    bindHost: host,
    address: formatAddress({ host: settings['advertise.host'] ?? configured.host, port: server.port }),
    started: Promise.resolve(),
    ended: master.failed,
    notReady: () => undefined,
    status: master.status.bind(master),
    callsAs: ownCalls(master),
    stop,
  };
}
