import { networkInterfaces } from 'node:os';
import { Argument, Command } from 'commander';
import type { DaemonRole } from '#common/daemon';
import { messageOf, ShoalError } from '#common/errors';
import { Keyring } from '#common/security/keyring';
import { Tls } from '#common/security/tls';
import { loadFromFlags, type SettingsFlags, withSettingsOptions } from '../options/settings.ts';
import { probeReadiness } from './probe.ts';

const ROLES = ['master', 'worker'] as const;

export function healthCommand(): Command {
  return withSettingsOptions(new Command('health'))
    .description("exit with 0 if a daemon on this host is ready, as a container's health check")
    .addArgument(new Argument('[role]', 'default: either').choices(ROLES))
    .action(check);
}

async function check(role: DaemonRole | undefined, flags: SettingsFlags): Promise<void> {
  const { settings } = loadFromFlags('tool', flags);
  const tls = Tls.of(settings);
  const token = Keyring.of(settings)?.sign({ kind: 'user', user: 'health', admin: false }, 60_000);
  // Which address a daemon chose depends on its route to the master.
  const hosts = Object.values(networkInterfaces()).flatMap((all = []) => all.map(({ address }) => address));
  const bound = settings['bind.host'];
  const probes = (role ? [role] : ROLES).flatMap((one) =>
    (bound ? [bound] : hosts).map((host) => {
      const name = settings['advertise.host'] ?? (one === 'master' ? settings['master.host'] : host);
      return probeReadiness({ host, port: settings[`${one}.prometheus.metric.port`] }, { tls, token, name });
    }),
  );
  const outcomes = await Promise.allSettled(probes);
  const answers = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? outcome.value : []));
  if (answers.some(({ ready }) => ready)) return console.log('ready');
  const failures = outcomes.flatMap((outcome) =>
    outcome.status === 'rejected' ? messageOf(outcome.reason) : [],
  );
  throw new ShoalError(
    'UNAVAILABLE',
    answers[0] ? `not ready: ${answers[0].answer}` : `no daemon answers: ${failures.join('; ')}`,
  );
}
