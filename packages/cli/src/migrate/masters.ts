import { hostname } from 'node:os';
import { type Address, formatAddress } from '#common/address';
import { isOn } from '#common/celeborn/values';
import { carried, notNeeded, unsupported, type Verdict } from '#common/celeborn/verdict';
import { ShoalError } from '#common/errors';
import { addresses } from '#common/settings/address-types';
import type { CelebornSettings } from './celeborn-settings.ts';

const MASTER_PORT = 9097;
const RAFT_PORT = 9872;
const GROUP = 'shoal';
const OWN_HOST = '<localhost>';
const WILDCARD = /^\[?[0.:]+\]?$/;

/** Where the masters are, from the several keys that say so together. */
export interface Masters {
  readonly addresses: readonly Address[];
  /** Shoal's keys and values. */
  readonly settings: readonly (readonly [string, string])[];
  /** These replace the verdicts that the keys got on their own. */
  readonly verdicts: readonly (readonly [string, Verdict])[];
  readonly notes: readonly string[];
}

export function formatAddresses(list: readonly Address[]): string {
  return list.map(formatAddress).join(',');
}

/** Celeborn's `<localhost>` is a host's own network address, and not loopback. */
export function parseEndpoints(key: string, text: string, usualPort = MASTER_PORT): Address[] {
  const list = addresses.parse(text.replaceAll(OWN_HOST, hostname()));
  if (list) return list.map(({ host, port = usualPort }) => ({ host, port }));
  const advice = text.includes('${') ? 'write out its variables' : `expected ${addresses.expected}`;
  throw new ShoalError('INVALID_CONFIG', `${key} gives the address ${JSON.stringify(text)}: ${advice}`);
}

export function ownHostNotes(text: string, key: string): string[] {
  if (!text.includes(OWN_HOST)) return [];
  return [
    `Celeborn's master is ${OWN_HOST}, so ${key} names this host, ${hostname()}. Change it if that is wrong.`,
  ];
}

export function findMasters(celeborn: CelebornSettings): Masters {
  return isOn(celeborn.get('master.ha.enabled')) ? group(celeborn) : singleMaster(celeborn);
}

function addressOf(key: string, host: string, port: string | number): Address {
  const bracketed = /^[\da-f]*:[\da-f]*:/i.test(host) ? `[${host}]` : host;
  return parseEndpoints(`celeborn.${key}`, `${bracketed}:${port}`)[0]!;
}

/** Celeborn has keys for where a master listens and for where it is found. Shoal has one for both. */
function singleMaster(celeborn: CelebornSettings): Masters {
  const host = celeborn.get('master.host') ?? OWN_HOST;
  const isWildcard = WILDCARD.test(host);
  const ownHost = isWildcard ? OWN_HOST : host;
  const own = (): Address => addressOf('master.host', ownHost, celeborn.get('master.port') ?? MASTER_PORT);
  const endpoints = celeborn.get('master.endpoints');
  const list = endpoints ? parseEndpoints('celeborn.master.endpoints', endpoints) : [own()];
  const address = carried('master.address', formatAddresses(list));
  const [first] = list as [Address];

  const judgeHost = (): Verdict => {
    if (isWildcard) return carried('bind.host', host);
    if (host === OWN_HOST || host.replace(/^\[|\]$/g, '') === first.host) return address;
    return unsupported(
      `the master listens on ${first.host}: if that is not its own, start it with RSS_BIND_HOST`,
    );
  };
  const portVerdict =
    Number(celeborn.get('master.port')) === first.port
      ? address
      : unsupported(`the master listens on the port at which it is found, ${first.port}`);
  return {
    addresses: list,
    settings: [[address.key, address.value]],
    verdicts: [
      ['master.endpoints', address],
      ['master.host', judgeHost()],
      ['master.port', portVerdict],
    ],
    notes: ownHostNotes(endpoints?.length ? endpoints : ownHost, 'rss.master.address'),
  };
}

interface Node {
  readonly id: string;
  readonly master: Address;
  readonly raft: Address;
}

function readNodes(celeborn: CelebornSettings): Node[] {
  const ids = new Set(celeborn.keys.flatMap((key) => /^master\.ha\.node\.([^.]+)\./.exec(key)?.[1] ?? []));
  if (ids.size === 0) {
    const problem = 'celeborn.master.ha.enabled is true, but no celeborn.master.ha.node.ID.host is set';
    throw new ShoalError('INVALID_CONFIG', `${problem}: migrate the settings of a master`);
  }
  return [...ids].map((id) => {
    const node = `master.ha.node.${id}`;
    const host = celeborn.get(`${node}.host`);
    if (!host)
      throw new ShoalError('INVALID_CONFIG', `celeborn.${node}.host is not set, and each node needs it`);
    return {
      id,
      master: addressOf(node, host, celeborn.get(`${node}.port`) ?? MASTER_PORT),
      raft: addressOf(node, host, celeborn.get(`${node}.ratis.port`) ?? RAFT_PORT),
    };
  });
}

/** A master finds its own port in `rss.master.address`, so that lists the nodes, whatever the endpoints are. */
function group(celeborn: CelebornSettings): Masters {
  const nodes = readNodes(celeborn);
  const list = nodes.map(({ master }) => master);
  const address = carried('master.address', formatAddresses(list));
  const raftOf = ({ id, raft }: Node) => carried(`ha.address.${GROUP}.${id}`, formatAddress(raft));
  const endpoints = celeborn.get('master.endpoints');
  const areNodes =
    endpoints &&
    parseEndpoints('celeborn.master.endpoints', endpoints).every((endpoint) =>
      list.map(formatAddress).includes(formatAddress(endpoint)),
    );
  const own = nodes.find(({ id }) => id === celeborn.get('master.ha.node.id'))?.master;
  const sharesHost = own && list.some((other) => other !== own && other.host === own.host);
  const perNode = notNeeded('each node has a host and a port of its own');
  return {
    addresses: list,
    settings: [
      [address.key, address.value],
      ...(sharesHost ? [['master.port', String(own.port)] as const] : []),
      ['ha.enable', 'true'],
      ['ha.service.id', GROUP],
      [`ha.nodes.${GROUP}`, nodes.map(({ id }) => id).join(',')],
      ...nodes.map(raftOf).map(({ key, value }) => [key, value] as const),
    ],
    verdicts: [
      ['master.endpoints', areNodes ? address : notNeeded('rss.master.address lists the nodes themselves')],
      ['master.host', perNode],
      ['master.port', perNode],
      ...nodes.flatMap((node): [string, Verdict][] => {
        const prefix = `master.ha.node.${node.id}`;
        const isOneHost = celeborn.get(`${prefix}.ratis.host`) === celeborn.get(`${prefix}.host`);
        return [
          [`${prefix}.host`, raftOf(node)],
          [`${prefix}.port`, address],
          [`${prefix}.ratis.port`, raftOf(node)],
          [`${prefix}.ratis.host`, isOneHost ? raftOf(node) : unsupported("Raft uses the master's own host")],
        ];
      }),
    ],
    notes: ['Install etcd 3.4 or later on each master: see docs/high-availability.md.'],
  };
}
