import { setMaxListeners } from 'node:events';
import type { DaemonContext } from '#common/daemon';
import { messageOf, ShoalError } from '#common/errors';
import type { ObjectStore } from '#common/remote/object-store';
import { systemClock } from '#common/runtime/clock';
import { systemRandom } from '#common/runtime/random';
import { abortable, coalesce, ignore } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/keys';
import type { ConsoleLink } from '../console-link.ts';
import type { Group } from '../handlers.ts';
import { createMaster, type Master } from '../master.ts';
import type { AuditLog } from '../security/audit-log.ts';
import type { EtcdStore } from './etcd/etcd-store.ts';
import type { LeaderRouter } from './leader-router.ts';

interface TermParts extends Pick<DaemonContext, 'log' | 'live' | 'registry' | 'keyring'> {
  readonly audit: AuditLog;
  readonly consoleLink: ConsoleLink;
  readonly settings: Settings;
  readonly router: LeaderRouter;
  readonly group: Group;
  readonly remote: ObjectStore | undefined;
  readonly began: () => void;
}

/** Runs a master on the store for one term. Like a restart, each term gives workers and applications a full timeout. */
export async function lead(parts: TermParts, store: EtcdStore, signal: AbortSignal): Promise<never> {
  const { settings, router, log, live, registry, group, keyring, audit, consoleLink, remote } = parts;
  const lasting = new Set(registry.getMetricsAsArray());
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  let master: Master | undefined;
  try {
    master = await createMaster(settings, {
      log,
      live,
      registry,
      group,
      keyring,
      audit,
      consoleLink,
      remote,
      store,
      archive: store.archive(),
      clock: systemClock,
      random: systemRandom,
    });
    router.setTerm({ master, signal: over.signal, confirm: coalesce(() => store.confirm()) });
    parts.began();
    log.info('leading');
    return await abortable(master.failed, signal);
  } catch (error) {
    if (master) log.info(`no longer leading: ${messageOf(error)}`);
    throw error;
  } finally {
    const reason = new ShoalError('UNAVAILABLE', 'the master no longer leads');
    over.abort(reason);
    router.setTerm(undefined);
    router.disconnectWorkers(reason);
    // What it has not stored by now was never acknowledged.
    master?.stop().catch(ignore);
    // Only the leader reports on the cluster, so that sums over all masters are right.
    for (const metric of registry.getMetricsAsArray())
      if (!lasting.has(metric)) registry.removeSingleMetric(metric.name);
  }
}
