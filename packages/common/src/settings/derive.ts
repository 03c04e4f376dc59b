import { join, resolve } from 'node:path';
import type { ParsedSettings, Settings } from './keys.ts';

/** What defaults depend on, besides other settings. */
export interface HostFacts {
  /** The folder that holds `data/`. */
  readonly home: string;
  /** Which of the host's workers this is, from 1. */
  readonly instance: number;
  readonly cores: number;
  readonly memoryBytes: number;
  exists(directory: string): boolean;
}

function defaultDirectories(parsed: ParsedSettings, surroundings: HostFacts): string[] {
  const { home, instance } = surroundings;
  const disks = Array.from(
    { length: parsed['worker.base.dir.number'] },
    (_, index) => `${parsed['worker.base.dir.prefix']}${index + 1}`,
  ).filter((directory) => surroundings.exists(directory));
  if (disks.length === 0) return [resolve(home, 'data', instance === 1 ? 'worker' : `worker-${instance}`)];
  return instance === 1 ? disks : disks.map((disk) => join(disk, `shoal-instance-${instance}`));
}

/** How many threads can count up from the fixed data ports before they reach another port. */
export function threadsWithPorts(settings: ParsedSettings): number {
  const data = [settings['pushserver.port'], settings['fetchserver.port']].filter((port) => port > 0);
  const taken = [...data, settings['worker.prometheus.metric.port'], 2 ** 16];
  return Math.min(
    ...data.flatMap((port) => taken.filter((other) => other > port).map((other) => other - port)),
  );
}

/** Fills in the values that depend on others. */
export function derive(parsed: ParsedSettings & Pick<Settings, 'ha'>, surroundings: HostFacts): Settings {
  const typed = parsed['master.address'] ?? [{ host: parsed['master.host'], port: undefined }];
  const masters = typed.map(({ host, port }) => ({ host, port: port ?? parsed['master.port'] }));
  const directories = parsed['worker.base.dirs'] ?? defaultDirectories(parsed, surroundings);
  const raft = parsed['ha.storage.dir'] ?? resolve(surroundings.home, 'data', 'raft');
  const store = parsed['master.storage.dir'] ?? resolve(surroundings.home, 'data', 'master');
  return Object.freeze({
    ...parsed,
    'master.address': masters,
    // In a group, the list names every master, and these two only this one.
    ...(!parsed['ha.enable'] && { 'master.host': masters[0]!.host, 'master.port': masters[0]!.port }),
    'ha.storage.dir': raft,
    'master.storage.dir': store,
    'audit.file': parsed['audit.file'] ?? join(parsed['ha.enable'] ? raft : store, 'audit.log'),
    'tls.enabled': parsed['tls.enabled'] ?? Boolean(parsed['tls.cert.file'] ?? parsed['tls.ca.file']),
    'worker.base.dirs': directories,
    'worker.state.dir': parsed['worker.state.dir'] ?? resolve(surroundings.home, 'data', 'worker-state'),
    'worker.threads':
      parsed['worker.threads'] ?? Math.min(directories.length, surroundings.cores, threadsWithPorts(parsed)),
    'worker.index.memory':
      parsed['worker.index.memory'] ?? Math.floor(surroundings.memoryBytes / 4 / 2 ** 20) * 2 ** 20,
    'push.io.threads': parsed['push.io.threads'] ?? directories.length * 2,
    'fetch.io.threads': parsed['fetch.io.threads'] ?? directories.length * 2,
  });
}
