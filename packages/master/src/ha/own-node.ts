import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import type { Address } from '#common/address';
import { ShoalError } from '#common/errors';
import { resolveBindHost } from '#common/runtime/exposure';
import type { HaNode } from '#common/settings/ha-keys';
import type { Settings } from '#common/settings/keys';

type Group = NonNullable<Settings['ha']>;

/** Which node this master is, if nodes are listed, and where its clients find it. */
export async function findOwnNode(
  settings: Settings,
  group: Group,
): Promise<{ node?: HaNode; address: Address }> {
  const listed = settings['master.address'];
  if (group.nodes.length === 0) {
    const host = group.own.host ?? (await localHostIn(listed));
    return { address: { host, port: group.own.port ?? (await portOf(host, settings)) } };
  }
  const node = group.nodes.find(({ id }) => id === settings['ha.node.id']) ?? (await localNode(group));
  const { host } = node.address;
  return { node, address: { host, port: group.own.port ?? (await portOf(host, settings)) } };
}

/** Rejects if a master, single or of a group, would not find an address of its own on this host. */
export async function checkOwnNode(settings: Settings): Promise<void> {
  const own = settings.ha
    ? (await findOwnNode(settings, settings.ha)).address
    : settings['master.address'][0]!;
  const host = settings['bind.host'] ?? own.host;
  if (!(await isLocal(await resolveBindHost(host, settings))))
    throw new ShoalError(
      'INVALID_CONFIG',
      `a master cannot listen on ${host}, which is not an address of this host`,
    );
}

async function localNode({ nodes, serviceId }: Group): Promise<HaNode> {
  const local = await keep(nodes, ({ address }) => isLocal(address.host));
  if (local.length === 1) return local[0]!;
  const problem =
    local.length === 0
      ? `no rss.ha.address.${serviceId}.NODE is an address of this host`
      : `${local.map(({ id }) => id).join(', ')} are all on this host`;
  throw new ShoalError('INVALID_CONFIG', `${problem}: say which node this master is, with rss.ha.node.id`);
}

async function localHostIn(listed: readonly Address[]): Promise<string> {
  const local = await keep([...new Set(listed.map(({ host }) => host))], isLocal);
  if (local.length === 1) return local[0]!;
  throw new ShoalError(
    'INVALID_CONFIG',
    'the list of masters does not say which is this one: set rss.master.host',
  );
}

/** The port with which this host is listed among the masters. */
async function portOf(host: string, settings: Settings): Promise<number> {
  const own = await addressesOf(host);
  const mine = await keep(settings['master.address'], async (listed) =>
    (await addressesOf(listed.host)).some((address) => own.includes(address)),
  );
  if (new Set(mine.map(({ port }) => port)).size <= 1) return mine[0]?.port ?? settings['master.port'];
  throw new ShoalError(
    'INVALID_CONFIG',
    `several masters are listed on ${host}: give this one's port in rss.master.port`,
  );
}

async function keep<T>(items: readonly T[], test: (item: T) => Promise<boolean>): Promise<T[]> {
  const verdicts = await Promise.all(items.map(test));
  return items.filter((_, index) => verdicts[index]);
}

/** The name of a master that is down may not resolve. */
async function addressesOf(host: string): Promise<string[]> {
  const found = await lookup(host, { all: true }).catch(() => []);
  return found.map(({ address }) => address);
}

/** Only a local address can be bound. */
async function isLocal(host: string): Promise<boolean> {
  const [address] = await addressesOf(host);
  if (address === undefined) return false;
  const socket = createSocket(address.includes(':') ? 'udp6' : 'udp4').bind(0, address);
  const [bound] = await Promise.allSettled([once(socket, 'listening')]);
  socket.close();
  return bound.status === 'fulfilled';
}
