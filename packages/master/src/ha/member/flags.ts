import type { HaGroup, HaNode } from '#common/settings/ha-keys';
import type { Settings } from '#common/settings/keys';
import { memberName, peerUrl } from './peers.ts';

/** etcd serves its own master on this socket, in its working folder. */
export const SOCKET_NAME = 'etcd:0';
/** The most that etcd advises. Writes stop when it is full, and a master's heap would be full long before. */
const QUOTA_BYTES = 8 * 2 ** 30;
/** Only a follower that loads or watches the state needs history. */
const HISTORY = '30s';

export interface MemberPlan {
  readonly group: HaGroup;
  readonly node: HaNode;
  readonly dataDirectory: string;
  /** The IP address on which it hears its peers. */
  readonly bindHost: string;
  readonly masterAddress: string;
}

export function etcdCommand(settings: Settings, plan: MemberPlan, state: 'new' | 'existing'): string[] {
  const { group, node } = plan;
  const snapshots = settings['ha.ratis.snapshot.autoTrigger.enable'];
  const flags = {
    name: memberName(group, node),
    'data-dir': plan.dataDirectory,
    'initial-cluster-token': group.serviceId,
    'initial-cluster': group.nodes.map((one) => `${memberName(group, one)}=${peerUrl(one)}`).join(),
    'initial-cluster-state': state,
    'initial-advertise-peer-urls': peerUrl(node),
    'listen-peer-urls': peerUrl(node),
    'listen-client-urls': `unix://${SOCKET_NAME}`,
    // No client of etcd's reads this, so it tells a master that has lost its data where the others are.
    'advertise-client-urls': `http://${plan.masterAddress}`,
    'enable-grpc-gateway': false,
    // A member that returns from a partition does not unseat the leader.
    'pre-vote': true,
    'snapshot-count': snapshots
      ? settings['ha.ratis.snapshot.auto.trigger.threshold']
      : Number.MAX_SAFE_INTEGER,
    'auto-compaction-mode': 'periodic',
    'auto-compaction-retention': HISTORY,
    'quota-backend-bytes': QUOTA_BYTES,
    logger: 'zap',
    'log-level': 'error',
    'log-outputs': 'stderr',
  };
  return [
    settings['ha.etcd.program'],
    ...Object.entries(flags).map(([name, value]) => `--${name}=${String(value)}`),
  ];
}
