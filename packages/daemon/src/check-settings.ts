import type { DaemonRole } from '#common/daemon';
import { resolveBindHost } from '#common/runtime/exposure';
import { Keyring } from '#common/security/keyring';
import { Tls } from '#common/security/tls';
import type { Directories } from '#common/settings/directories';
import type { Settings } from '#common/settings/keys';
import { examineSettings, type LoadedSettings, type LoadOptions } from '#common/settings/load';
import type { Problems } from '#common/settings/problems';
import { readSinks } from './metrics/sinks.ts';

export interface DaemonSettings extends LoadedSettings {
  readonly csv: ReturnType<typeof readSinks>['csv'];
}

/**
 * Reads a daemon's settings and the files that they name, and notes all that stops its start. The daemon and
 * `shoal config` both come through here, so they cannot disagree.
 */
export async function checkSettings(
  options: LoadOptions & { role: DaemonRole },
  problems: Problems,
): Promise<DaemonSettings> {
  const { role } = options;
  const { settings, sources, warnings, refusedKeys } = examineSettings(options, problems);
  const isSound = (family: RegExp): boolean => !refusedKeys.some((key) => family.test(key));
  const sinks = problems.attempt(() => readSinks(role, settings));
  problems.attempt(() => Keyring.of(settings));
  if (isSound(/^tls\./)) problems.attempt(() => Tls.of(settings));
  if (isSound(/^(auth\.|bind\.host)/))
    await checkExposure(role, settings).catch(problems.note.bind(problems));
  if (role === 'worker') warnings.push(...directoryWarnings(settings['worker.base.dirs']));
  return { settings, sources, warnings: [...warnings, ...(sinks?.warnings ?? [])], csv: sinks?.csv };
}

function directoryWarnings(directories: Directories): string[] {
  return directories.every((path) => directories.options?.[path]?.disktype === 'memory')
    ? ['every directory of rss.worker.base.dirs is memory, so sync() needs other workers that have disks']
    : [];
}

async function checkExposure(role: DaemonRole, settings: Settings): Promise<void> {
  if (settings['auth.secret.file'] || settings['auth.enabled'] !== undefined) return;
  const { ha } = settings;
  const master = ha?.nodes[0]?.address.host ?? ha?.own.host ?? settings['master.address'][0]!.host;
  const host = settings['bind.host'] ?? (role === 'master' ? master : await routeToMaster(settings));
  if (host !== undefined) await resolveBindHost(host, settings);
}

/** A worker waits for a master's name that does not resolve yet, so that is no reason to refuse. */
async function routeToMaster(settings: Settings): Promise<string | undefined> {
  const { addressToward } = await import('#worker/own-address');
  return addressToward(settings['master.address'], 0, new AbortController().signal).catch(() => undefined);
}
