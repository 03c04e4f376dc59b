import type { IMember } from 'etcd3';
import { ShoalError } from '#common/errors';
import type { ReplaceMemberRequest } from '#common/protocol/messages';
import type { HaGroup, HaNode } from '#common/settings/ha-keys';
import type { Etcd } from '../etcd/etcd.ts';
import { memberName, peerUrl } from './peers.ts';

const CHANGE_MS = 5000;

/** A member lists the others from its own state, so a read by a quorum first brings that up to date. */
async function listMembers(etcd: Etcd): Promise<IMember[]> {
  await etcd.once((client, options) => client.kv.range({ key: Buffer.from('/'), count_only: true }, options));
  return (await etcd.once((client, options) => client.cluster.memberList({}, options))).members;
}

/**
 * Puts a member that has yet to start in the place of one that has lost its data. etcd refuses a step that would
 * risk the quorum, or that follows a fault too closely. The caller then asks again, and this goes on from there.
 */
export async function replaceMember(
  etcd: Etcd,
  group: HaGroup,
  request: ReplaceMemberRequest,
  isRunning: (node: HaNode) => Promise<boolean>,
): Promise<void> {
  const node = group.nodes.find(
    (one) => memberName(group, one) === request.name && peerUrl(one) === request.peerUrl,
  );
  if (!node) {
    const what = `${JSON.stringify(request.name)} at that address`;
    throw new ShoalError('INVALID_CONFIG', `the leader's rss.ha.nodes.${group.serviceId} has no ${what}`);
  }
  if (await isRunning(node))
    throw new ShoalError('CONFLICT', `the etcd member of node ${node.id} is running`);
  const old = (await listMembers(etcd)).find(({ peerURLs }) => peerURLs[0] === request.peerUrl);
  if (old && !old.name) return;
  if (old)
    await etcd.once((client, options) => client.cluster.memberRemove({ ID: old.ID }, options), CHANGE_MS);
  await etcd.once(
    (client, options) => client.cluster.memberAdd({ peerURLs: [request.peerUrl] }, options),
    CHANGE_MS,
  );
}

/** Runs before a clean stop, so that etcd's own election does not hold up the next master's. */
export async function yieldRaftLeadership(etcd: Etcd, liveNames: readonly string[]): Promise<void> {
  const { header, leader } = await etcd.once((client, options) => client.maintenance.status(options));
  if (leader !== header.member_id) return;
  const heir = (await listMembers(etcd)).find(({ ID, name }) => ID !== leader && liveNames.includes(name));
  if (heir)
    await etcd.once((client, options) => client.maintenance.moveLeader({ targetID: heir.ID }, options));
}
