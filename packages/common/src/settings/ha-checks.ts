import { messageOf, ShoalError } from '../errors.ts';
import type { Entry } from './entries.ts';
import { readGroup } from './ha-group.ts';
import { HA_KEYS, type HaGroup } from './ha-keys.ts';
import type { Key, ParsedSettings, Role } from './keys.ts';

const MEMBER_KEYS: readonly Key[] = [
  'ha.port',
  'ha.storage.dir',
  'ha.ratis.snapshot.autoTrigger.enable',
  'ha.ratis.snapshot.auto.trigger.threshold',
  'ha.etcd.program',
];

interface HaInput {
  readonly parsed: ParsedSettings;
  readonly nodeEntries: readonly Entry[];
  readonly entryOf: (key: Key) => Entry | undefined;
  readonly role: Role;
  readonly warn: (message: string) => void;
}

/** The state holds every application's credential, so a cluster with TLS sends it in the clear only when told to. */
function checkSchemes({ parsed, entryOf }: HaInput): void {
  const entry = entryOf('ha.etcd.endpoints');
  const hasTls = parsed['tls.enabled'] ?? parsed['tls.cert.file'] !== undefined;
  const bare = entry?.text.split(',').find((one) => one.trim() !== '' && !one.includes('://'));
  if (!entry || !hasTls || bare === undefined) return;
  const advice = 'write https:// before it, or http:// to reach etcd without TLS';
  throw new ShoalError(
    'INVALID_CONFIG',
    `${entry.source}: ${entry.name} has ${bare.trim()}, and TLS is on: ${advice}`,
  );
}

/** The group, if there is one. Only a master needs it whole: the others just look for masters in it. */
export function checkedGroup(input: HaInput): HaGroup | undefined {
  const { parsed, nodeEntries, entryOf, role, warn } = input;
  const warnIdle = (keys: readonly Key[], why: string): void => {
    for (const { source, name } of keys.flatMap((key) => entryOf(key) ?? [])) {
      if (role === 'master' || role === 'tool') warn(`${source}: ${name} has no effect: ${why}`);
    }
  };

  if (!parsed['ha.enable']) {
    const wish = nodeEntries[0] ?? entryOf('ha.etcd.endpoints');
    const problem = wish && `${wish.source}: ${wish.name} is set, but rss.ha.enable is not true`;
    if (problem && (role === 'master' || role === 'worker')) {
      throw new ShoalError('INVALID_CONFIG', `${problem}: each master would run a cluster of its own`);
    }
    if (problem) warn(problem);
    const keys = (Object.keys(HA_KEYS) as Key[]).filter(
      (key) => key !== 'ha.enable' && key !== 'ha.master.hosts',
    );
    warnIdle(keys, 'rss.ha.enable is not true');
    return undefined;
  }

  try {
    const group = readGroup(parsed, nodeEntries);
    const count = group.nodes.length;
    if (role === 'master') checkSchemes(input);
    if (parsed['ha.etcd.endpoints']) warnIdle(MEMBER_KEYS, 'with rss.ha.etcd.endpoints, no etcd is started');
    else if (role === 'master' && (count < 3 || count % 2 === 0)) {
      const survives = `${count} nodes outlast the loss of ${Math.floor((count - 1) / 2)}`;
      warn(`rss.ha.nodes.${group.serviceId}: ${survives}; use three or five`);
    }
    return group;
  } catch (error) {
    if (role === 'master') throw error;
    if (nodeEntries.length > 0) warn(messageOf(error));
    return undefined;
  }
}
