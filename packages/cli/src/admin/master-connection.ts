import { Command } from 'commander';
import { openGrpcChannel } from '#common/control/grpc-channel';
import { MasterClient } from '#common/control/master-client';
import { systemClock } from '#common/runtime/clock';
import { Tls } from '#common/security/tls';
import { tokenOf } from '#common/security/token-setting';
import type { LoadedSettings } from '#common/settings/load';
import { plainText, printWarnings } from '#common/terminal/plain-text';
import { loadFromFlags, type SettingsFlags, withSettingsOptions } from '../options/settings.ts';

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

export interface AdminFlags extends SettingsFlags {
  readonly json?: boolean;
}

/** A command that calls the master, and can print JSON. */
export function adminCommand(name: string, description: string): Command {
  return withMasterOptions(new Command(name)).description(description).option('--json', 'print JSON');
}

/** Prints what the master gives: as the REST API would with `--json`, and else as text. */
export async function printAnswer<T>(
  flags: AdminFlags,
  ask: (master: MasterClient) => Promise<T>,
  format: (answer: T) => string | Promise<string>,
): Promise<void> {
  const answer = await usingMaster(flags, ({ prompt }) => ask(prompt));
  console.log(flags.json ? formatJson(answer) : await format(answer));
}

/** JSON leaves some characters that steer a terminal as they are. Spelled out, they parse the same. */
function formatJson(answer: unknown): string {
  return JSON.stringify(answer, undefined, 2).split('\n').map(plainText).join('\n');
}

export async function usingMaster<T>(
  flags: SettingsFlags,
  use: (master: MasterConnections) => Promise<T>,
): Promise<T> {
  const loaded = loadFromFlags('tool', flags);
  printWarnings(loaded.warnings);
  return usingMasterOf(loaded, use);
}

export async function usingMasterOf<T>(
  { settings, sources }: LoadedSettings,
  use: (master: MasterConnections) => Promise<T>,
): Promise<T> {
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
