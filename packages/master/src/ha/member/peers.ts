import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { formatAddress } from '#common/address';
import { ShoalError } from '#common/errors';
import { ignore } from '#common/runtime/waiting';
import { addressKeyOf } from '#common/settings/ha-group';
import type { HaGroup, HaNode } from '#common/settings/ha-keys';

const ASK_MS = 1000;

/** A member of an etcd cluster, as its peers list it. */
export interface ListedMember {
  /** A member that was added has no name until it starts. */
  readonly name?: string;
  readonly peerURLs: readonly string[];
  /** A member has none until it has first been part of a quorum. */
  readonly clientURLs?: readonly string[];
}

/** With the service's id in it, a member of another group is told by its name. */
export function memberName({ serviceId }: HaGroup, { id }: HaNode): string {
  return `${serviceId}.${id}`;
}

/**
 * The file, in a member's private folder, through which a node is reached. It stands for the node's address, which
 * may be too long for a socket's path. etcd wants a port in every URL, and makes it part of the name.
 */
export function peerSocket({ address }: HaNode): string {
  return `${createHash('sha256').update(formatAddress(address)).digest('hex').slice(0, 16)}:0`;
}

export function peerUrl(node: HaNode): string {
  return `unix://${peerSocket(node)}`;
}

/** The cluster as a node's member knows it, which it tells even without a quorum. Undefined if it is not running. */
export async function askMembers(folder: string, node: HaNode): Promise<ListedMember[] | undefined> {
  try {
    const socketPath = join(folder, peerSocket(node));
    const request = get({ socketPath, path: '/members', agent: false, signal: AbortSignal.timeout(ASK_MS) });
    const [response] = (await once(request.on('error', ignore), 'response')) as [IncomingMessage];
    const members = await json(response);
    return Array.isArray(members) && members.length > 0 ? (members as ListedMember[]) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Refuses settings that disagree with the members that `source` lists, and gives the nodes that it lacks. One that is
 * being replaced may be missing for a while.
 */
export function compareMembers(group: HaGroup, members: readonly ListedMember[], source: string): HaNode[] {
  const disagree = (key: string, ours: string, theirs: string): ShoalError =>
    new ShoalError(
      'INVALID_CONFIG',
      `${key} ${ours}, but ${source} ${theirs}: every master needs the same nodes`,
    );
  for (const { name, peerURLs } of members) {
    const [url] = peerURLs;
    const node = group.nodes.find((one) => (name ? memberName(group, one) === name : peerUrl(one) === url));
    if (name && !name.startsWith(`${group.serviceId}.`)) {
      throw disagree('rss.ha.service.id', `is ${group.serviceId}`, `has the member ${name}`);
    }
    if (!node)
      throw disagree(
        `rss.ha.nodes.${group.serviceId}`,
        `lacks ${name ?? 'a node that is being replaced'}`,
        'has it',
      );
    if (peerUrl(node) !== url) {
      throw disagree(
        addressKeyOf(group, node),
        `is ${formatAddress(node.address)}`,
        'has it at another address',
      );
    }
  }
  return group.nodes.filter((node) => !members.some(({ peerURLs }) => peerURLs[0] === peerUrl(node)));
}
