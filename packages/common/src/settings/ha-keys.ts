import type { Address } from '../address.ts';
import { addresses } from './address-types.ts';
import { derived, setting } from './declaration.ts';
import { flag, integer, listOf, path, type ValueType } from './value-types.ts';

/** These become parts of keys, and of etcd's flags. */
export const identifier: ValueType<string> = {
  expected: 'a name of up to 64 letters, digits, dots, dashes and underscores',
  example: 'production',
  parse: (text) => (/^\w[\w.-]{0,63}$/.test(text) ? text : undefined),
  format: String,
};

const endpoint: ValueType<string> = {
  expected: 'a URL',
  example: 'http://etcd1:2379',
  parse(text) {
    const [, scheme = 'http://', rest = ''] = /^(https?:\/\/)?(.*)$/i.exec(text)!;
    const [address] = addresses.parse(rest) ?? [];
    if (!address) return undefined;
    return scheme.toLowerCase() + addresses.format([{ ...address, port: address.port ?? 2379 }]);
  },
  format: String,
};

const program: ValueType<string> = {
  expected: 'a path, or a name on the PATH',
  example: '/usr/local/bin/etcd',
  parse: (text) => (text.includes('/') ? path.parse(text) : text || undefined),
  format: String,
};

export const HA_KEYS = {
  'ha.enable': setting(flag, 'false', "Share the master's state among several, by etcd's Raft."),
  'ha.master.hosts': derived(
    addresses,
    "the nodes' hosts, or else `rss.master.host`",
    'Masters that clients and workers try. One that answers names the others.',
  ),
  'ha.service.id': derived(identifier, 'none', "The group's name, which is required. It is the ID below."),
  'ha.node.id': derived(
    identifier,
    'the node whose address is local',
    'Which node this master is. It is needed when masters share a host.',
  ),
  'ha.port': setting(integer(1, 65_535), '9872', 'The Raft port of a node whose address has none.'),
  'ha.storage.dir': derived(
    path,
    '`data/raft`',
    'Holds a folder for the node, with its Raft log and snapshots.',
  ),
  'ha.ratis.snapshot.autoTrigger.enable': setting(
    flag,
    'true',
    'With `false`, etcd takes no snapshots, and its log grows in memory and on disk.',
  ),
  'ha.ratis.snapshot.auto.trigger.threshold': setting(
    integer(1),
    '200000',
    'Entries of the Raft log between snapshots.',
  ),
  'ha.etcd.program': setting(program, 'etcd', 'The etcd that each master runs: 3.4 or later.'),
  'ha.etcd.endpoints': derived(
    listOf(endpoint, 'URLs or HOST:PORT, with commas between several', endpoint.example),
    'none',
    'Use this etcd cluster, under `/shoal/ID/`, and start none.',
  ),
};

/** Their names hold the service's id, so they are read apart from the rest. */
export const HA_NODE_KEYS = {
  'ha.nodes.ID': derived(
    listOf(identifier, 'names with commas between them', 'node1,node2,node3'),
    'none',
    'The nodes: three, or five.',
  ),
  'ha.address.ID.NODE': setting(
    {
      expected: 'HOST or HOST:PORT',
      example: 'master1',
      parse: (text) => (text.includes(',') ? undefined : addresses.parse(text)?.[0]),
      format: (address) => addresses.format([address]),
    },
    'localhost',
    "A node's Raft address. Its master listens on the same host.",
  ),
};

export interface HaNode {
  readonly id: string;
  /** The other nodes reach its etcd member here. */
  readonly address: Address;
  /** Where that was set. */
  readonly source: string;
}

/** The masters that share a state. */
export interface HaGroup {
  readonly serviceId: string;
  /** May be empty where the masters use an existing etcd. */
  readonly nodes: readonly HaNode[];
  readonly nodesSource: string | undefined;
}
