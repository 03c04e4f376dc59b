import type { Command } from 'commander';
import { openGrpcChannel } from '#common/control/grpc-channel';
import { MasterClient } from '#common/control/master-client';
import { systemClock } from '#common/runtime/clock';
import { Tls } from '#common/security/tls';
import { tokenOf } from '#common/security/token-setting';
import {
  loadFromFlags,
  printWarnings,
  type SettingsFlags,
  withSettingsOptions,
} from '../settings-options.ts';

/** A person is waiting, and would rather hear of a missing master now than after a job's patience. */
const FIRST_CONTACT_MS = 3000;

export interface MasterConnections {
  /** Gives up within seconds, unless `rss.rpc.timeout` is set. */
  readonly prompt: MasterClient;
  /** Tries for `rss.rpc.timeout`, which outlasts a restart of the master. */
  readonly patient: MasterClient;
}

export function withMasterOptions(command: Command): Command {
  return withSettingsOptions(command.option('--master <address>', 'HOST:PORT (default: rss.master.address)'));
}

export async function usingMaster<T>(
  flags: SettingsFlags,
  use: (master: MasterConnections) => Promise<T>,
): Promise<T> {
  const { settings, sources, warnings } = loadFromFlags('tool', flags);
  printWarnings(warnings);
  const [tls, credential] = [Tls.of(settings), tokenOf(settings)];
  const open = (timeoutMs: number): MasterClient =>
    new MasterClient(openGrpcChannel(settings['master.address'], tls), {
      clock: systemClock,
      timeoutMs,
      credential,
    });
  const prompt = open(sources['rpc.timeout'] === 'default' ? FIRST_CONTACT_MS : settings['rpc.timeout']);
  const patient = open(settings['rpc.timeout']);
  try {
    return await use({ prompt, patient });
  } finally {
    prompt.close();
    patient.close();
  }
}
