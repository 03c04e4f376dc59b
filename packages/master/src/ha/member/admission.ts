import { openGrpcChannel } from '#common/control/grpc-channel';
import { MasterClient } from '#common/control/master-client';
import type { DaemonContext } from '#common/daemon';
import { messageOf, ShoalError, toShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { addresses } from '#common/settings/address-types';
import type { HaGroup, HaNode } from '#common/settings/ha-keys';
import { askMembers, compareMembers, type ListedMember, memberName, peerUrl } from './peers.ts';

interface JoiningMember {
  readonly group: HaGroup;
  readonly node: HaNode;
  readonly folder: string;
  readonly context: DaemonContext;
  readonly timeoutMs: number;
}

/**
 * For a member without data: whether it founds the cluster with the others, or joins one that exists. A member that
 * has lost its data must not come back as itself, having forgotten its votes, so the leader first replaces it.
 */
export async function seekAdmission(
  applicant: JoiningMember,
  signal: AbortSignal,
): Promise<'new' | 'existing'> {
  const { group, node } = applicant;
  const others = group.nodes.filter((other) => other !== node);
  const answers = await Promise.all(others.map((other) => askMembers(applicant.folder, other)));
  const members = answers.flatMap((answer) => answer ?? []);
  const masters = members.flatMap(({ clientURLs = [] }) => clientURLs);
  let listed = true;
  for (const [index, answer] of answers.entries()) {
    const source = `node ${others[index]!.id}`;
    const missing = answer ? compareMembers(group, answer, source) : [];
    const stranger = missing.find((one) => one !== node || masters.length === 0);
    if (stranger) {
      const problem = `lists ${stranger.id}, but ${source} does not have it: every master needs the same nodes`;
      throw new ShoalError('INVALID_CONFIG', `rss.ha.nodes.${group.serviceId} ${problem}`);
    }
    listed &&= missing.length === 0;
  }

  const own = members.filter(({ peerURLs }) => peerURLs[0] === peerUrl(node));
  if (listed && own.every(isFounder)) return 'new';
  await requestReplacement(applicant, masters, signal);
  return 'existing';
}

function isFounder({ name, clientURLs }: ListedMember): boolean {
  return Boolean(name) && !clientURLs?.length;
}

/** `urls` are the members' client URLs, which name their masters. */
async function requestReplacement(
  { group, node, context: { log, keyring, tls }, timeoutMs }: JoiningMember,
  urls: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  log.warn(
    `node ${node.id} has no data, but the group has run before: asking its leader to replace the member`,
  );
  const typed = addresses.parse([...new Set(urls)].join().replaceAll('http://', '')) ?? [];
  const channel = openGrpcChannel(
    typed.map(({ host, port = 0 }) => ({ host, port })),
    tls,
  );
  const master = new MasterClient(channel, { clock: systemClock, timeoutMs, credential: keyring?.ticket() });
  try {
    await master.call('ReplaceMember', { name: memberName(group, node), peerUrl: peerUrl(node) }, { signal });
  } catch (error) {
    const problem = `node ${node.id} has no data in rss.ha.storage.dir, and the others did not take it back`;
    throw new ShoalError(toShoalError(error).code, `${problem}: ${messageOf(error)}`);
  } finally {
    master.close();
  }
}
