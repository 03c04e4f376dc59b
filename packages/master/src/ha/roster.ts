import type { Directions } from '#common/control/master-list';
import { decode, type MasterRecord, type MasterStatus } from '#common/protocol/messages';
import { LEADER } from './etcd/etcd-store.ts';

export const MASTERS = 'masters/';

/** The masters that hold a lease, as one of them last saw it. */
export class Roster {
  readonly leader: MasterRecord | undefined;
  readonly masters: readonly MasterRecord[];

  /** Takes the keys under the group's prefix. */
  constructor(entries: ReadonlyMap<string, Uint8Array> = new Map()) {
    const leader = entries.get(LEADER);
    this.leader = leader && decode('MasterRecord', leader);
    this.masters = [...entries]
      .filter(([key]) => key.startsWith(MASTERS))
      .map(([, value]) => decode('MasterRecord', value))
      .sort((a, b) => a.node.localeCompare(b.node));
  }

  /** Gives the newest format of the store that all are known to read. One of `nodes` that is away may read only the first. */
  format(nodes: readonly string[]): number {
    if (this.statuses(nodes).some(({ role }) => role === 'down')) return 1;
    return Math.max(1, Math.min(this.leader?.format ?? 0, ...this.masters.map(({ format }) => format)));
  }

  directionsFrom(address: string): Directions {
    const leader = this.leader?.address === address ? undefined : this.leader?.address;
    return { leader, masters: this.masters.map((master) => master.address) };
  }

  /** `nodes` are those that should be there. */
  statuses(nodes: readonly string[]): MasterStatus[] {
    return [...new Set([...nodes, ...this.masters.map(({ node }) => node)])].map((node) => {
      const address = this.masters.find((master) => master.node === node)?.address ?? '';
      const role = this.leader?.node === node ? 'leader' : 'follower';
      return { node, address, role: address ? role : 'down' };
    });
  }
}
