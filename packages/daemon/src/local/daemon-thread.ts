// One daemon of a local cluster, as a thread. It has no HTTP port and no log.
import { once } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import type { Daemon, DaemonRole } from '#common/daemon';
import { ShoalError, toFailure } from '#common/errors';
import { Keyring } from '#common/security/keyring';
import { Tls } from '#common/security/tls';
import type { Settings } from '#common/settings/keys';
import { LiveSettings } from '#common/settings/live';
import { loadRole } from '../roles.ts';

export interface DaemonThreadData {
  readonly role: DaemonRole;
  readonly settings: Settings;
}

export type DaemonThreadReport =
  { readonly address: string } | { readonly code: string; readonly message: string };

const { role, settings } = workerData as DaemonThreadData;
const report = (message: DaemonThreadReport): void => parentPort!.postMessage(message);
const stopping = new AbortController();
const told = once(parentPort!, 'message').then(() =>
  stopping.abort(new ShoalError('CLOSED', 'the cluster is stopping')),
);
let daemon: Daemon | undefined;
try {
  const start = await loadRole(role);
  const log = pino({ level: 'silent' }, { write: () => undefined });
  const security = { keyring: Keyring.of(settings), tls: Tls.of(settings) };
  daemon = await start(settings, {
    log,
    live: new LiveSettings(settings, log),
    registry: new Registry(),
    signal: stopping.signal,
    ...security,
  });
  const over = Promise.race([told, daemon.ended]);
  await Promise.race([daemon.started, over]);
  report({ address: daemon.address });
  await over;
} catch (error) {
  report(toFailure(error));
} finally {
  await Promise.allSettled([daemon?.stop()]);
  // In a thread, this ends only the thread.
  process.exit();
}
