import type { Address } from '../address.ts';
import { CLIENT_KEYS, SDK_KEYS } from './client-keys.ts';
import { CLUSTER_KEYS, MASTER_KEYS, METRICS_KEYS } from './cluster-keys.ts';
import type { Declaration } from './declaration.ts';
import { HA_KEYS, type HaGroup } from './ha-keys.ts';
import { REMOTE_KEYS } from './remote-keys.ts';
import { QUOTA_KEYS, SECURITY_KEYS } from './security-keys.ts';
import { SIGN_IN_KEYS } from './sign-in-keys.ts';
import { DISK_KEYS, WORKER_KEYS } from './worker-keys.ts';

const ALL = {
  ...CLUSTER_KEYS,
  ...CLIENT_KEYS,
  ...SDK_KEYS,
  ...MASTER_KEYS,
  ...HA_KEYS,
  ...WORKER_KEYS,
  ...DISK_KEYS,
  ...REMOTE_KEYS,
  ...METRICS_KEYS,
  ...SECURITY_KEYS,
  ...SIGN_IN_KEYS,
  ...QUOTA_KEYS,
};

export type Key = keyof typeof ALL;
export const DECLARATIONS: Readonly<Record<Key, Declaration<unknown>>> = ALL;
export const KEYS = Object.keys(ALL) as readonly Key[];

/** Values as they are parsed, before those that depend on others are filled in. */
export type ParsedSettings = {
  readonly [K in Key]: (typeof ALL)[K] extends Declaration<infer T, infer Default>
    ? T | Extract<Default, undefined>
    : never;
};

interface DerivedSettings {
  readonly 'master.address': readonly Address[];
  readonly 'master.storage.dir': string;
  readonly 'ha.storage.dir': string;
  readonly 'audit.file': string;
  readonly 'tls.enabled': boolean;
  /** The group is present with `ha.enable`. `own` is what was set of this master's address. */
  readonly ha?:
    (HaGroup & { readonly own: { host: string | undefined; port: number | undefined } }) | undefined;
  readonly 'worker.base.dirs': readonly string[];
  readonly 'worker.state.dir': string;
  readonly 'worker.threads': number;
  readonly 'worker.index.memory': number;
  readonly 'push.io.threads': number;
  readonly 'fetch.io.threads': number;
}

/** The keys have no `rss.`. Sizes are in bytes, durations in milliseconds, and paths absolute. */
export type Settings = Omit<ParsedSettings, keyof DerivedSettings> & DerivedSettings;

/** Who reads the settings. A tool is a command that is neither a daemon nor a job. */
export type Role = 'master' | 'worker' | 'client' | 'tool';

const NETTY = 'it tunes Netty, which Shoal does not use';
const HISTOGRAMS = 'timers are Prometheus histograms, which keep no samples';

/** Keys of Alibaba RSS that are accepted with a warning, and why they do nothing. */
export const KEYS_WITHOUT_EFFECT: ReadonlyMap<string, string> = new Map([
  ['rpc.io.clientThreads', NETTY],
  ['rpc.io.serverThreads', NETTY],
  ['rpc.io.mode', NETTY],
  ['driver.metaService.port', 'there is no service in the driver'],
  ['metrics.system.timer.sliding.size', HISTOGRAMS],
  ['metrics.system.sliding.window.size', HISTOGRAMS],
  ['inner.metrics.size', HISTOGRAMS],
]);

/** Those of the security keys that a client reads. */
export const CLIENT_SECURITY_KEYS: readonly Key[] = [
  'auth.token',
  'auth.token.file',
  'tls.enabled',
  'tls.cert.file',
  'tls.key.file',
  'tls.ca.file',
  'tls.serverName',
];

/** Those that an admin can change in a running cluster. Each is read from `LiveSettings` at every use. */
export const DYNAMIC_KEYS = [
  'log.levels',
  'worker.timeout',
  'worker.repair.rate',
  'worker.scrub.rate',
  'worker.location.maxSize',
  'disk.space.safe.watermark.size',
  'limit.callsPerSecond',
  ...(KEYS.filter((key) => key.startsWith('quota.')) as Extract<Key, `quota.${string}`>[]),
] as const satisfies Key[];

export type DynamicKey = (typeof DYNAMIC_KEYS)[number];

export function isDynamic(key: string): key is DynamicKey {
  return (DYNAMIC_KEYS as readonly string[]).includes(key);
}

/** A value as another process would read it, even a confidential one. */
export function textOf(settings: Settings, key: Key): string {
  const { type } = DECLARATIONS[key];
  return type.confidential ? (settings[key] as string) : type.format(settings[key]);
}
