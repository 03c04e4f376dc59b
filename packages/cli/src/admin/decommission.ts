import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { ShoalError } from '#common/errors';
import type { DecommissionReply } from '#common/protocol/messages';
import { duration } from '#common/settings/value-types';
import { adminCommand, type AdminFlags, type MasterConnections, usingMaster } from './master-connection.ts';

const POLL_MS = 500;

export function decommissionCommand(): Command {
  return adminCommand('decommission', "move a worker's data to other workers, and then let it exit")
    .argument('<worker>', 'its id, HOST or HOST:PORT, as "shoal status" shows them')
    .option('--stall-timeout <duration>', 'stop waiting after this long with no copy moved', '10min')
    .option('--force', 'let it leave even if some data then has one copy in place of two')
    .action(async (worker: string, flags: AdminFlags & { stallTimeout: string; force?: boolean }) => {
      const stallMs = duration().parse(flags.stallTimeout);
      if (stallMs === undefined) {
        const message = `--stall-timeout is "${flags.stallTimeout}": expected a duration with a unit, such as 10min`;
        throw new ShoalError('INVALID_ARGUMENT', message);
      }
      const reply = await usingMaster(flags, (master) =>
        decommission(master, { worker, force: flags.force ?? false }, stallMs),
      );
      console.log(
        flags.json ? JSON.stringify(reply, undefined, 2) : `Worker ${reply.worker} is decommissioned.`,
      );
    });
}

/** The master does the work and remembers the request, so leaving this loop cancels nothing. */
async function decommission(
  { prompt, patient }: MasterConnections,
  request: { worker: string; force: boolean },
  stallMs: number,
): Promise<DecommissionReply> {
  let reply = await prompt.call('Decommission', request);
  let shown = '';
  let fewestLeft = Infinity;
  let advancedAt = 0;
  while (!reply.done) {
    const progress = describeProgress(reply);
    if (progress !== shown) console.error((shown = progress));
    if (reply.copiesLeft < fewestLeft) [fewestLeft, advancedAt] = [reply.copiesLeft, performance.now()];
    if (performance.now() - advancedAt > stallMs) {
      const stalled = `no copy has moved for ${duration().format(stallMs)}`;
      throw new ShoalError(
        'TIMEOUT',
        `${progress}; ${stalled}. The master keeps trying: watch it with "shoal decommission ${reply.worker}"`,
      );
    }
    await sleep(POLL_MS);
    // By id: a host may name another worker once this one has left.
    reply = await patient.call('Decommission', { worker: reply.worker, onlyAsking: true });
  }
  return reply;
}

function describeProgress({ worker, copiesLeft, blockedBy }: DecommissionReply): string {
  const left = `worker ${worker} has ${copiesLeft} ${copiesLeft === 1 ? 'copy' : 'copies'} left`;
  return blockedBy ? `${left} (${blockedBy})` : left;
}
