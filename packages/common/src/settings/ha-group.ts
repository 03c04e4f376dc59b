import { formatAddress, isLoopback } from '../address.ts';
import { ShoalError } from '../errors.ts';
import { parseEntry } from './declaration.ts';
import type { Entry } from './entries.ts';
import { HA_NODE_KEYS, type HaGroup, type HaNode } from './ha-keys.ts';
import type { ParsedSettings } from './keys.ts';
import { Problems } from './problems.ts';

const NODE_KEY = /^(?:spark\.)?(?:rss[._])?(ha[._](?:nodes|address)(?:[._].*)?)$/i;

export function isNodeEntry({ name }: Pick<Entry, 'name'>): boolean {
  return NODE_KEY.test(name);
}

/** The environment spells dots and dashes as underscores, in capitals. */
function fold(key: string): string {
  return key.toLowerCase().replace(/[.-]/g, '_');
}

function refuse(message: string): never {
  throw new ShoalError('INVALID_CONFIG', message);
}

/** `entries` are those for which `isNodeEntry` holds, the weakest first. */
export function readGroup(parsed: ParsedSettings, entries: readonly Entry[]): HaGroup {
  const serviceId =
    parsed['ha.service.id'] ??
    refuse(
      'rss.ha.enable is true, but rss.ha.service.id is not set: name the group, the same on every master',
    );
  const unused = new Map(entries.map((entry) => [fold(NODE_KEY.exec(entry.name)![1]!), entry]));
  const take = (key: string): Entry | undefined => {
    const entry = unused.get(fold(key));
    unused.delete(fold(key));
    return entry;
  };

  const listKey = `ha.nodes.${serviceId}`;
  const list = take(listKey);
  if (!list && (!parsed['ha.etcd.endpoints'] || unused.size > 0)) {
    refuse(`rss.${listKey} is not set: list the nodes of rss.ha.service.id, such as node1,node2,node3`);
  }
  const ids = list ? parseEntry(HA_NODE_KEYS['ha.nodes.ID'], list) : [];
  const twice = ids.find((id, index) => ids.findIndex((other) => fold(other) === fold(id)) !== index);
  if (twice) refuse(`${list!.source}: ${list!.name} lists ${twice} twice`);

  const problems = new Problems();
  const nodes = ids.flatMap((id) => {
    const entry = take(`ha.address.${serviceId}.${id}`);
    const typed = entry && problems.attempt(() => parseEntry(HA_NODE_KEYS['ha.address.ID.NODE'], entry));
    if (entry && !typed) return [];
    const address = { host: typed?.host ?? 'localhost', port: typed?.port ?? parsed['ha.port'] };
    return { id, address, source: entry?.source ?? 'default' };
  });
  // A file may also describe other groups.
  for (const [key, { source, name }] of unused) {
    if (key.startsWith(fold(`ha.address.${serviceId}.`)))
      problems.add(`${source}: ${name} is for a node that rss.${listKey} does not list`);
  }

  const own = parsed['ha.node.id'];
  if (own !== undefined && ids.length > 0 && !ids.includes(own)) {
    problems.add(`rss.ha.node.id is ${own}, which is not in rss.${listKey} (${ids.join(',')})`);
  }
  const group = { serviceId, nodes, nodesSource: list?.source };
  if (!parsed['ha.etcd.endpoints']) checkAddresses(group, problems);
  problems.throwIfAny();
  return group;
}

export function addressKeyOf({ serviceId }: HaGroup, { id }: HaNode): string {
  return `rss.ha.address.${serviceId}.${id}`;
}

function checkAddresses(group: HaGroup, problems: Problems): void {
  const cite = (node: HaNode): string => `${addressKeyOf(group, node)} (${formatAddress(node.address)})`;
  const isPrivate = ({ address: { host } }: HaNode): boolean => host === 'localhost' || isLoopback(host);
  for (const node of group.nodes) {
    if (node.address.port === 0)
      problems.add(`${cite(node)} needs a fixed port, by which the others find it`);
    const twin = group.nodes.find((other) => formatAddress(other.address) === formatAddress(node.address));
    if (twin !== node) problems.add(`${cite(twin!)} and ${cite(node)} must differ in host or port`);
    const remote = isPrivate(node) && group.nodes.find((other) => !isPrivate(other));
    if (remote)
      problems.add(`${cite(node)} is loopback, which ${cite(remote)} cannot reach: give its host's name`);
  }
}
