import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, ShoalError } from '#common/errors';
import { checkInteger } from '#common/protocol/limits';
import { directories, withOptions } from '#common/settings/directories';
import { DECLARATIONS, KEYS, type Settings } from '#common/settings/keys';
import { loadSettings } from '#common/settings/load';
import type { Config } from './daemon-process.ts';

const MOST_WORKERS = 256;

/** What every kind of local cluster gives. */
export interface LocalCluster {
  readonly address: string;
  stop(): Promise<void>;
}

/** Checks the caller's settings before anything starts, and gives each one spelling so that they can be merged. */
export function readOptions(workers: number, config: Config): { chosen: Config; disks: readonly string[] } {
  checkInteger('workers', workers, 0, MOST_WORKERS);
  // The environment is weaker than the config, so the port is a free one unless the config names it.
  const env = { RSS_MASTER_PORT: '0' };
  const { settings, sources, warnings } = loadSettings({ role: 'client', overrides: config, env });
  for (const warning of warnings) process.emitWarning(warning, 'ShoalWarning');
  const keys = KEYS.filter(
    (key) => sources[key] === 'config' && !['master.host', 'master.port', 'auth.token'].includes(key),
  );
  const chosen = Object.fromEntries(keys.map((key) => [key, DECLARATIONS[key].type.format(settings[key])]));
  const disks = sources['worker.base.dirs'] === 'config' ? settings['worker.base.dirs'] : [];
  for (const disk of disks) {
    try {
      mkdirSync(disk, { recursive: true });
    } catch (cause) {
      throw new ShoalError(
        'INVALID_CONFIG',
        `cannot use ${disk} of rss.worker.base.dirs: ${messageOf(cause)}`,
        { cause },
      );
    }
  }
  return { chosen, disks };
}

/** `paths` are the cluster's temporary folders: its home, and then one on each disk that was named. */
export function workerDirectories(paths: readonly string[], index: number): string[] {
  return (paths.length > 1 ? paths.slice(1) : paths).map((path) => join(path, `worker-${index}`));
}

/** A worker's `rss.worker.base.dirs`. Its folder on each disk that was named has that disk's options. */
export function workerBaseDirs(paths: readonly string[], index: number, chosen: Config): string {
  const disks = directories.parse(String(chosen['worker.base.dirs'] ?? ''));
  return workerDirectories(paths, index)
    .map((folder, at) => withOptions(folder, disks?.options?.[disks[at]!]))
    .join();
}

/** Makes the settings of a daemon in this process, which reads no file and no variable. */
export function settingsOf(role: 'master' | 'worker', config: Config, home: string): Settings {
  return loadSettings({ role, overrides: config, env: { RSS_HOME: home } }).settings;
}
