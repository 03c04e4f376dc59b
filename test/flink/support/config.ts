import type { Config } from '#daemon/local/daemon-process';

export const CLUSTER_DEFAULTS: Config = {
  'jobmanager.rpc.address': '127.0.0.1',
  'taskmanager.host': '127.0.0.1',
  'rest.address': '127.0.0.1',
  'taskmanager.memory.network.min': '128m',
  'taskmanager.memory.network.max': '128m',
  'taskmanager.memory.managed.size': '512m',
  'metrics.fetcher.update-interval': '100ms',
  'web.refresh-interval': '10ms',
  // On a busy machine, a cold JVM may not reach Shoal's master within the default.
  'pekko.ask.timeout': '60s',
};

/** A job fails at its first fault unless it has this. */
export function restarts(attempts: number): Config {
  return {
    'restart-strategy.type': 'fixed-delay',
    'restart-strategy.fixed-delay.attempts': attempts,
    'restart-strategy.fixed-delay.delay': '100ms',
  };
}

export function preferShoal({ address }: { address: string }): Config {
  return {
    'shuffle-service-factory.class': 'io.shoal.flink.ShoalShuffleServiceFactory',
    'shoal.master': address,
  };
}

/** No fall-back can hide a fault. */
export function onShoal(cluster: { address: string }): Config {
  return { ...preferShoal(cluster), 'shoal.fallback.policy': 'never' };
}

/** A cluster's setting: the adaptive scheduler makes one consumer for this much input. */
export function inputPerTask(size: string): Config {
  return { 'execution.batch.adaptive.auto-parallelism.avg-data-volume-per-task': size };
}

/** A job's setting: the most consumers that the scheduler may choose, for each of which a producer has a subpartition. */
export function subpartitions(count: number): Config {
  return { 'parallelism.default': count };
}
