import { KIB } from '#common/protocol/limits';
import { knownKey } from '#common/settings/recognize';
import type { ClientOptions } from '../../api.ts';

const POOL_BUFFER_BYTES = 256 * KIB;

/** This is the shape of `startLocalCluster` in `shoal/local`, which the SDK itself does not load. */
export type StartCluster = (options: {
  mode: 'inline' | 'processes';
  workers: number;
  config: Record<string, number>;
}) => Promise<{ address: string; stop(): Promise<void> }>;

export interface ClusterChoice extends Pick<ClientOptions, 'master' | 'config'> {
  /** A job with no master starts this cluster for itself. */
  readonly ownCluster: {
    readonly start: StartCluster;
    readonly mode: 'inline' | 'processes';
    readonly poolBytes: number;
  };
}

export interface Cluster extends Pick<ClientOptions, 'master' | 'config'>, AsyncDisposable {}

/** A key has several spellings, and one that is set twice gets a warning. */
export function withDefault(config: Cluster['config'], key: string, value: string): Cluster['config'] {
  const isSet = Object.keys(config ?? {}).some((name) => knownKey(name) === key);
  return isSet ? config : { ...config, [`rss.${key}`]: value };
}

export async function clusterFor({ master, config, ownCluster }: ClusterChoice): Promise<Cluster> {
  if (master !== undefined) return { master, config, [Symbol.asyncDispose]: () => Promise.resolve() };
  const { start, mode, poolBytes } = ownCluster;
  const cluster = await start({
    mode,
    workers: 1,
    config: { 'rss.worker.flush.queue.capacity': Math.floor(poolBytes / POOL_BUFFER_BYTES) },
  });
  return {
    master: cluster.address,
    // On one machine a second copy would only double the disk space, and compression saves no network.
    config: {
      ...withDefault(config, 'compression.codec', 'none'),
      'rss.push.data.replicate': 'false',
      'rss.push.data.minCopies': '1',
    },
    [Symbol.asyncDispose]: () => cluster.stop(),
  };
}
