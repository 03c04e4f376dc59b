import type { Daemon, DaemonContext, DaemonRole } from '#common/daemon';
import type { Settings } from '#common/settings/keys';

export type StartDaemon = (settings: Settings, context: DaemonContext) => Promise<Daemon>;

/** A role's code is loaded on demand, so that a master carries no worker's code. */
export async function loadRole(role: DaemonRole): Promise<StartDaemon> {
  return role === 'master'
    ? (await import('#master/index')).startMaster
    : (await import('#worker/index')).startWorker;
}
