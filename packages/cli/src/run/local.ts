import { once } from 'node:events';
import { createServer } from 'node:net';
import { Command } from 'commander';
import { ShoalError } from '#common/errors';
import { defaultSettings } from '#common/settings/load';
import { knownKey } from '#common/settings/recognize';
import { integer } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { setOption, type SettingsFlags } from '../options/settings.ts';

export function localCommand(): Command {
  return new Command('local')
    .description('run a temporary cluster and its console, until Ctrl-C')
    .option('--workers <count>', 'how many', parsedAs(integer(0, 256)), 2)
    .addOption(setOption())
    .action(run);
}

async function run({ workers, set = {} }: Pick<SettingsFlags, 'set'> & { workers: number }): Promise<void> {
  const stopped = Promise.race(
    ['SIGINT', 'SIGTERM', 'SIGHUP'].map((name) => new Promise((resolve) => process.on(name, resolve))),
  );
  const cluster = await ProcessCluster.start({ workers, config: { ...(await usualPorts(set)), ...set } });
  try {
    console.log(`Console: ${cluster.master.httpUrl}/\nMaster:  ${cluster.address}`);
    console.error(
      `Try "shoal sort FILE --master ${cluster.address}". Ctrl-C stops the cluster and removes its data.`,
    );
    if (await Promise.race([stopped.then(() => false), cluster.master.exit.then(() => true)]))
      throw new ShoalError('UNAVAILABLE', `the master has exited: ${cluster.master.log.trim().slice(-500)}`);
  } finally {
    await cluster.stop();
  }
}

/** Those that are free and not set, so that other commands find the cluster with no flags. */
async function usualPorts(set: Record<string, string>): Promise<Record<string, number>> {
  const chosen = Object.keys(set).map((name) => knownKey(name)?.replace('master.address', 'master.port'));
  const ports: Record<string, number> = {};
  for (const key of ['master.port', 'master.prometheus.metric.port'] as const) {
    const port = defaultSettings()[key];
    if (!chosen.includes(key) && (await isFree(port))) ports[key] = port;
  }
  return ports;
}

async function isFree(port: number): Promise<boolean> {
  const server = createServer().listen(port, '127.0.0.1');
  const [outcome] = await Promise.allSettled([once(server, 'listening')]);
  await new Promise((resolve) => server.close(resolve));
  return outcome.status === 'fulfilled';
}
