import { existsSync, realpathSync } from 'node:fs';
import { totalmem } from 'node:os';
import { threadsWithPorts } from './derive.ts';
import type { Environment } from './entries.ts';
import { DECLARATIONS, type Key, type Role, type Settings } from './keys.ts';
import { checkSignIn } from './sign-in-checks.ts';
import { formatSize, size } from './value-types.ts';

export const LEAST_POOL_PER_DIRECTORY = 256 * 1024;
/** Off-heap memory per byte of pool: the rest is for sockets, indexes and reads. */
export const POOL_HEADROOM = 1.2;

type Refuse = (problem: string) => void;

/** Refuses values that are each legal, but cannot work together. */
export function crossCheck(
  settings: Settings,
  sources: Record<Key, string>,
  role: Role,
  env: Environment,
  refuse: Refuse,
): void {
  const cite = (key: Key): string =>
    `rss.${key} ${DECLARATIONS[key].type.format(settings[key])} (${sources[key]})`;

  checkSecurity(settings, role, cite, refuse);
  if (role === 'master') checkSignIn(settings, sources, cite, refuse);
  // Others may share a daemon's file without its environment, which may hold the address.
  if (role === 'master' || role === 'worker') checkRemote(settings, sources, cite, refuse);
  const leastMemory = 8 * settings['push.data.buffer.size'];
  if (settings['push.memory'] < leastMemory) {
    refuse(
      `${cite('push.memory')} must be at least 8 × ${cite('push.data.buffer.size')}, which is ${formatSize(leastMemory)}`,
    );
  }
  if (settings['push.data.minCopies'] === 2 && !settings['push.data.replicate']) {
    refuse(`${cite('push.data.minCopies')} cannot be met with ${cite('push.data.replicate')}`);
  }
  if (role === 'client' || role === 'master') {
    if (role === 'master')
      checkPorts(settings, ['master.port', 'master.prometheus.metric.port'], cite, refuse);
    return;
  }

  const buffers = `${cite('worker.flush.queue.capacity')} × ${cite('worker.flush.buffer.size')}`;
  const poolPerDirectory = settings['worker.flush.queue.capacity'] * settings['worker.flush.buffer.size'];
  if (poolPerDirectory < LEAST_POOL_PER_DIRECTORY) {
    refuse(`${buffers} must be at least ${formatSize(LEAST_POOL_PER_DIRECTORY)}`);
  }
  const directories = settings['worker.base.dirs'].map((path) =>
    existsSync(path) ? realpathSync(path) : path,
  );
  const repeated = directories.find((path, index) => directories.indexOf(path) !== index);
  if (repeated) refuse(`${cite('worker.base.dirs')} names the directory ${repeated} twice`);
  if (settings['worker.threads'] > directories.length)
    refuse(
      `${cite('worker.threads')} needs as many directories, and there are ${directories.length} in rss.worker.base.dirs`,
    );
  if (settings['worker.threads'] > threadsWithPorts(settings))
    refuse(
      `${cite('worker.threads')} needs as many unused ports from each of ${cite('pushserver.port')} and ${cite('fetchserver.port')}`,
    );
  if (role === 'tool') return;

  checkPorts(
    settings,
    ['pushserver.port', 'fetchserver.port', 'worker.prometheus.metric.port'],
    cite,
    refuse,
  );
  const neededBytes = directories.length * poolPerDirectory * POOL_HEADROOM;
  const limit = offHeapLimit(env, refuse);
  if (neededBytes > limit.bytes) {
    const count = directories.length === 1 ? '1 directory' : `${directories.length} directories`;
    refuse(
      `the buffer pool needs ${count} × ${buffers} × ${POOL_HEADROOM} = ${mebibytes(neededBytes)}, ` +
        `but ${limit.setBy} allows ${mebibytes(limit.bytes)}: make the pool smaller or raise RSS_WORKER_OFFHEAP_MEMORY`,
    );
  }
}

function checkPorts(settings: Settings, keys: Key[], cite: (key: Key) => string, refuse: Refuse): void {
  for (const [index, key] of keys.entries()) {
    const twin = keys.slice(index + 1).find((other) => settings[other] === settings[key]);
    if (twin && settings[key] !== 0) refuse(`${cite(key)} and ${cite(twin)} must be different ports`);
  }
}

function checkRemote(
  settings: Settings,
  sources: Record<Key, string>,
  cite: (key: Key) => string,
  refuse: Refuse,
): void {
  const scheme = settings['storage.remote']?.scheme;
  for (const key of ['storage.remote.endpoint', 'storage.remote.pathStyle'] as const)
    if (settings[key] !== undefined && scheme !== 's3')
      refuse(`${cite(key)} needs an s3:// address in rss.storage.remote`);
  if (sources['storage.remote.cache'] !== 'default' && !scheme)
    refuse(`${cite('storage.remote.cache')} needs rss.storage.remote`);
}

function offHeapLimit(env: Environment, refuse: Refuse): { bytes: number; setBy: string } {
  const text = env.RSS_WORKER_OFFHEAP_MEMORY?.trim();
  if (!text)
    return { bytes: Math.min(totalmem(), process.constrainedMemory() || Infinity), setBy: 'this machine' };
  const bytes = size().parse(text);
  if (bytes === undefined) refuse(`RSS_WORKER_OFFHEAP_MEMORY is "${text}": expected a size, such as 4g`);
  return { bytes: bytes ?? Infinity, setBy: 'RSS_WORKER_OFFHEAP_MEMORY' };
}

function mebibytes(bytes: number): string {
  return `${Number((bytes / 2 ** 20).toFixed(1))} MiB`;
}

/** Refuses settings that would leave a daemon less protected than they seem to say. */
function checkSecurity(
  settings: Settings,
  role: Role,
  cite: (key: Key) => string,
  refuse: (problem: string) => void,
): void {
  const need = (cause: Key, key: Key): void => {
    if (settings[key] === undefined) refuse(`${cite(cause)} needs rss.${key}`);
  };
  if (settings['tls.cert.file']) need('tls.cert.file', 'tls.key.file');
  if (settings['tls.key.file']) need('tls.key.file', 'tls.cert.file');
  const isDaemon = role === 'master' || role === 'worker';
  // A client may turn off the TLS of a file that it shares with daemons, as for a local cluster.
  const needsTls =
    !settings['tls.enabled'] && (isDaemon || !(settings['tls.cert.file'] ?? settings['tls.ca.file']));
  for (const key of ['tls.mutual', 'tls.serverName'] as const)
    if (settings[key] && needsTls) refuse(`${cite(key)} needs rss.tls.enabled true, or rss.tls.cert.file`);
  if (settings['auth.enabled'] === false && settings['auth.secret.file'])
    refuse(`${cite('auth.enabled')} contradicts ${cite('auth.secret.file')}: remove one`);
  if (!isDaemon) return;

  if (settings['auth.enabled']) need('auth.enabled', 'auth.secret.file');
  for (const key of ['http.health.open', 'http.metrics.open'] as const)
    if (!settings[key]) need(key, 'auth.secret.file');
  if (settings['tls.enabled'] && !settings['tls.key.file']) need('tls.enabled', 'tls.cert.file');
  if (settings['tls.mutual']) need('tls.mutual', 'tls.ca.file');
}
