import { setTimeout as sleep } from 'node:timers/promises';
import { formatAddress } from '#common/address';
import type { MasterClient } from '#common/control/master-client';
import { ShoalError } from '#common/errors';
import type { ClusterStatus } from '#common/protocol/messages';
import { duration } from '#common/settings/value-types';
import { count } from '../admin/tables.ts';
import type { Action, RemoteDaemon } from './remote-daemon.ts';

const POLL_MS = 250;
const TELL_AFTER_MS = 5000;

interface RestartParts {
  readonly master: MasterClient;
  readonly timeoutMs: number;
  readonly pauseMs: number;
  /** Gives whether it worked. */
  readonly run: (action: Action, daemon: RemoteDaemon) => Promise<boolean>;
}

/** Restarts masters and then workers, one at a time, and each only while the cluster can spare it. */
export async function restartInTurn(daemons: readonly RemoteDaemon[], parts: RestartParts): Promise<void> {
  const { masters } = await awaitWhole(parts);
  const leader = masters.find(({ role }) => role === 'leader')?.address ?? '';
  // The leader goes last of the masters, so that there is one takeover.
  const rank = ({ role, host = '' }: RemoteDaemon): number =>
    role === 'worker'
      ? 2
      : Number(leader.startsWith(formatAddress({ host: host.replace(/.*@/, ''), port: 0 }).slice(0, -1)));
  for (const [index, daemon] of daemons.toSorted((a, b) => rank(a) - rank(b)).entries()) {
    if (index > 0) await sleep(parts.pauseMs);
    // A daemon whose settings would not let it start again is left running.
    for (const action of ['check', 'stop', 'start'] as const) {
      if (await parts.run(action, daemon)) continue;
      const untouched = count(daemons.length - index - Number(action !== 'check'), 'daemon');
      throw new ShoalError('UNAVAILABLE', `the restart stops here, and leaves ${untouched} untouched`);
    }
    await awaitWhole(parts);
  }
}

async function awaitWhole({ master, timeoutMs }: RestartParts): Promise<ClusterStatus> {
  const started = performance.now();
  for (let told = false; ; await sleep(POLL_MS)) {
    const status = await master.call('GetStatus', {});
    const lack = lackOf(status);
    if (!lack) return status;
    const waitedMs = performance.now() - started;
    if (waitedMs > timeoutMs)
      throw new ShoalError(
        'TIMEOUT',
        `the restart stops here, since after ${duration().format(timeoutMs)} (--timeout) ${lack}`,
      );
    if (waitedMs > TELL_AFTER_MS && !told) console.error(`Waiting, since ${lack}`);
    told = waitedMs > TELL_AFTER_MS;
  }
}

function lackOf({ masters, workers, locationsShort }: ClusterStatus): string | undefined {
  const down = masters.find(({ role }) => role === 'down');
  if (down) return `master ${down.node} is down`;
  const away = workers.find(({ state }) => state === 'unreachable');
  if (away) return `worker ${formatAddress({ host: away.host, port: away.pushPort })} is unreachable`;
  // One worker alone can never hold two copies.
  const several = workers.filter(({ state }) => state === 'active').length > 1;
  return several && locationsShort > 0
    ? `there are too few copies of ${count(locationsShort, 'location')}`
    : undefined;
}
