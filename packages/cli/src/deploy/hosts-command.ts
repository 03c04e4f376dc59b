import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command, Option } from 'commander';
import pLimit from 'p-limit';
import { ShoalError } from '#common/errors';
import { confDirectory } from '#common/settings/entries';
import { workerInstance } from '#common/settings/load';
import { duration } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { plainText, printWarnings } from '#common/terminal/plain-text';
import { usingMaster } from '../admin/master-connection.ts';
import { count } from '../admin/tables.ts';
import { readHosts } from './hosts-file.ts';
import { act, type Action, type Leaving, type RemoteDaemon } from './remote-daemon.ts';
import { restartInTurn } from './rolling-restart.ts';

const HOSTS_AT_ONCE = 32;
const RESTART_MS = 600_000;

interface HostsFlags {
  readonly timeout?: number;
  readonly quick?: boolean;
  readonly forGood?: boolean;
}

export function hostsCommand(): Command {
  return new Command('hosts')
    .description('start, stop, check or restart the daemons of conf/hosts over ssh, as sbin/*-all.sh do')
    .addArgument(new Argument('<action>').choices(['start', 'stop', 'status', 'check', 'restart']))
    .option(
      '--timeout <duration>',
      'for the cluster to be whole after each restart (default: 10min)',
      parsedAs(duration()),
    )
    .addOption(
      new Option('--quick', 'workers that stop hand over no data (the default)').conflicts('forGood'),
    )
    .option('--for-good', 'workers that stop hand over all their data, as to the object store')
    .action(async (action: Action | 'restart', { timeout, quick, forGood }: HostsFlags, command: Command) => {
      const leaving = forGood ? '--for-good' : '--quick';
      if ((quick ?? forGood) && action !== 'stop') command.error(`${leaving} is for stop, not ${action}`);
      if (timeout !== undefined && action !== 'restart')
        command.error(`--timeout is for restart, not ${action}`);
      if (process.env.RSS_NO_DAEMONIZE && (action === 'start' || action === 'restart'))
        throw new ShoalError('INVALID_CONFIG', 'RSS_NO_DAEMONIZE is set, so no start would ever return');
      const [daemons, pauseMs] = [listDaemons(), pause()];
      if (action !== 'restart') return actOnAll(action, daemons, pauseMs, leaving);
      await usingMaster({}, async ({ prompt, patient }) => {
        await prompt.call('GetStatus', {});
        await restartInTurn(daemons, { master: patient, timeoutMs: timeout ?? RESTART_MS, pauseMs, run });
      });
      console.log(`Restarted ${count(daemons.length, 'daemon')}.`);
    });
}

function listDaemons(): RemoteDaemon[] {
  const file = join(confDirectory(process.env) ?? 'conf', 'hosts');
  const warn = (warning: string): void => printWarnings([warning]);
  const hosts = existsSync(file) ? readHosts(file, warn) : { master: [undefined], worker: [undefined] };
  const instances = Array.from({ length: workerInstance(process.env) }, (_, index) => index + 1);
  return [
    ...hosts.master.map((host) => ({ host, role: 'master' as const, instance: 1 })),
    ...hosts.worker.flatMap((host) =>
      instances.map((instance) => ({ host, role: 'worker' as const, instance })),
    ),
  ];
}

/** A bare number is seconds, as it is to `sleep`. */
function pause(): number {
  const text = process.env.RSS_SLEEP?.trim() || '0';
  const pauseMs = duration({ min: 0 }).parse(/^[\d.]+$/.test(text) ? `${text}s` : text);
  if (pauseMs !== undefined) return pauseMs;
  throw new ShoalError(
    'INVALID_CONFIG',
    `RSS_SLEEP is ${JSON.stringify(text)}: expected seconds, such as 0.5`,
  );
}

async function run(action: Action, daemon: RemoteDaemon, leaving: Leaving = '--quick'): Promise<boolean> {
  const { ok, lines } = await act(action, daemon, leaving);
  const host = daemon.host ?? 'localhost';
  for (const line of lines)
    console.log(`${host}: ${ok ? '' : `FAILED (${daemon.role}): `}${plainText(line)}`);
  return ok;
}

/** Masters start first and stop last. A host that fails holds up no other. */
async function actOnAll(
  action: Action,
  daemons: readonly RemoteDaemon[],
  pauseMs: number,
  leaving: Leaving,
): Promise<void> {
  const failed: RemoteDaemon[] = [];
  const limit = pLimit(HOSTS_AT_ONCE);
  for (const role of action === 'stop' ? ['worker', 'master'] : ['master', 'worker']) {
    const some = daemons.filter((daemon) => daemon.role === role);
    const runs = [];
    for (const daemon of some) {
      if (runs.length > 0) await sleep(pauseMs);
      runs.push(limit(async () => (await run(action, daemon, leaving)) || failed.push(daemon)));
    }
    await Promise.all(runs);
    if (action === 'start' && role === 'master' && some.length > 0 && failed.length === some.length)
      throw new ShoalError('UNAVAILABLE', 'no master started, so no worker was tried');
  }
  const outcome = { start: 'running', stop: 'stopped', status: 'running', check: 'fit to start' }[action];
  const summary = `${daemons.length - failed.length} of ${count(daemons.length, 'daemon')} ${outcome}`;
  if (failed.length === 0) return console.log(`${summary}.`);
  const names = failed.map(({ role, host = 'localhost' }) => `${role} on ${host}`);
  throw new ShoalError('UNAVAILABLE', `${summary}; not the ${names.join(', ')}`);
}
