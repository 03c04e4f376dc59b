import { CLIENT_KEYS, SDK_KEYS } from '#common/settings/client-keys';
import { CLUSTER_KEYS, MASTER_KEYS, METRICS_KEYS } from '#common/settings/cluster-keys';
import type { Declaration } from '#common/settings/declaration';
import { HA_KEYS, HA_NODE_KEYS } from '#common/settings/ha-keys';
import { isDynamic, KEYS_WITHOUT_EFFECT } from '#common/settings/keys';
import { REMOTE_KEYS } from '#common/settings/remote-keys';
import { QUOTA_KEYS, SECURITY_KEYS } from '#common/settings/security-keys';
import { SIGN_IN_KEYS } from '#common/settings/sign-in-keys';
import { DISK_KEYS, WORKER_KEYS } from '#common/settings/worker-keys';

const GROUPS: Record<string, Record<string, Declaration<unknown>>> = {
  Cluster: CLUSTER_KEYS,
  Client: CLIENT_KEYS,
  'Node SDK only': SDK_KEYS,
  Master: MASTER_KEYS,
  'High availability': { ...HA_KEYS, ...HA_NODE_KEYS },
  Worker: WORKER_KEYS,
  Disks: DISK_KEYS,
  'Object store': REMOTE_KEYS,
  Metrics: METRICS_KEYS,
  Security: SECURITY_KEYS,
  'Sign-in': SIGN_IN_KEYS,
  'Quotas and limits': QUOTA_KEYS,
};

function section(title: string, head: string[], rows: string[][]): string {
  const lines = [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |\n`);
  return `## ${title}\n\n${lines.join('')}`;
}

/** The tables of docs/configuration.md. */
export function settingsReference(): string {
  const groups = Object.entries(GROUPS).map(([title, keys]) => {
    const rows = Object.entries(keys).map(([key, { type, fallback, derivedFrom, meaning }]) => [
      `\`rss.${key}\``,
      derivedFrom ?? `\`${fallback}\``,
      type.expected,
      isDynamic(key) ? `${meaning} **Dynamic.**` : meaning,
    ]);
    return section(title, ['Key', 'Default', 'Takes', 'Meaning'], rows);
  });
  const idle = [...KEYS_WITHOUT_EFFECT].map(([key, reason]) => [`\`rss.${key}\``, reason]);
  return [...groups, section('Accepted with a warning', ['Key', 'Why it has no effect'], idle)].join('\n');
}
