import type { ICompare, IRequestOp } from 'etcd3';
import { asBuffer } from '#common/control/grpc-channel';
import { ShoalError } from '#common/errors';
import type { Archive } from '../../history/archive.ts';
import { keys } from '../../state/keys.ts';
import type { Change, KeyValueStore } from '../../store/key-value-store.ts';
import { EtcdArchive } from './etcd-archive.ts';
import { type Etcd, under } from './etcd.ts';
import type { HeldLease } from './lease.ts';
import { type Operation, planRecovery, planWrite, STAGE, STATE } from './transactions.ts';

const FENCE = 'fence';

/** Where a group keeps its keys. */
export interface Prefixes {
  /** Those that go with a master's lease. */
  readonly group: string;
  /** Those that only the leader writes. */
  readonly data: string;
  /** Those of the history, which followers do not mirror and older masters never read. */
  readonly history: string;
}

export const LEADER = 'leader';

export function prefixesOf(serviceId: string): Prefixes {
  const root = `/shoal/${serviceId}`;
  return { group: `${root}/group/`, data: `${root}/data/`, history: `${root}/history/` };
}

export function hasState(entries: ReadonlyMap<string, Uint8Array>): boolean {
  return entries.has(STATE + keys.state);
}

/**
 * The state in etcd, for one term of one leader. A transaction takes effect only while that leader's key stands, and
 * while the fence counts the transactions before it. So a replaced leader changes nothing, and neither does a repeat or
 * a straggler of its own.
 */
export class EtcdStore implements KeyValueStore {
  readonly #etcd: Etcd;
  readonly #prefixes: Prefixes;
  readonly #lease: HeldLease;
  #count = 0;
  #loaded: Map<string, Uint8Array> | undefined;

  private constructor(etcd: Etcd, prefixes: Prefixes, lease: HeldLease) {
    this.#etcd = etcd;
    this.#prefixes = prefixes;
    this.#lease = lease;
  }

  /** Becomes the leader, unless there is one. A lease serves for one term. */
  static async claim(
    etcd: Etcd,
    prefixes: Prefixes,
    lease: HeldLease,
    record: Uint8Array,
  ): Promise<EtcdStore | undefined> {
    const store = new EtcdStore(etcd, prefixes, lease);
    const key = Buffer.from(prefixes.group + LEADER);
    const request = {
      compare: [{ key, target: 'Create', result: 'Equal', create_revision: 0 } satisfies ICompare],
      success: [{ request_put: { key, value: asBuffer(record), lease: lease.id } }, store.#fenceAt(0)],
      failure: [{ request_range: { key } }],
    };
    const { succeeded, responses } = await etcd.repeat(
      (client, options) => client.kv.txn(request, options),
      lease.signal,
    );
    return succeeded || responses[0]!.response_range.kvs[0]?.lease === lease.id ? store : undefined;
  }

  /** Whether a mirror of the data has come as far as this term, after which nobody else has written. */
  isCurrent(entries: ReadonlyMap<string, Buffer>): boolean {
    return entries.get(FENCE)?.equals(this.#fence(0)) ?? false;
  }

  /** Takes over a current mirror's entries, and keeps them up to date until they are read. */
  async recover(entries: Map<string, Uint8Array>): Promise<void> {
    this.#loaded = entries;
    for (const operations of planRecovery(entries)) await this.#commit(operations);
  }

  /** The entries can be read once, after which the copy in memory is dropped. */
  *entries(): Generator<[string, Uint8Array]> {
    const loaded = this.#loaded!;
    this.#loaded = undefined;
    for (const key of [...loaded.keys()].filter((one) => one.startsWith(STATE)).sort()) {
      yield [key.slice(STATE.length), loaded.get(key)!];
    }
  }

  async write(changes: readonly Change[]): Promise<void> {
    for (const operations of planWrite(changes)) await this.#commit(operations);
  }

  /**
   * etcd answers a read only after a quorum has confirmed its leader, and writes nothing for it. A transaction that
   * merely compares would not do, since a member answers that from its own state. This may overlap a write.
   */
  async confirm(): Promise<void> {
    const request = { key: Buffer.from(this.#prefixes.group + LEADER), serializable: false };
    const { kvs } = await this.#etcd.repeat(
      (client, options) => client.kv.range(request, options),
      this.#lease.signal,
    );
    if (kvs[0]?.lease !== this.#lease.id) throw lostLeadership();
  }

  archive(): Archive {
    return new EtcdArchive(this.#etcd, this.#prefixes.history, this.#prefixes.group + LEADER, this.#lease);
  }

  close(): Promise<void> {
    return this.#lease.revoke();
  }

  async #commit(operations: readonly Operation[]): Promise<void> {
    const next = this.#count + 1;
    const request = {
      compare: this.#guards(),
      success: [this.#fenceAt(next), ...operations.map((operation) => this.#translate(operation))],
      failure: [{ request_range: { key: this.#key(FENCE) } }],
    };
    const reply = await this.#etcd.repeat(
      (client, options) => client.kv.txn(request, options),
      this.#lease.signal,
    );
    // An earlier try whose answer was lost has moved the fence already.
    if (!reply.succeeded && !reply.responses[0]!.response_range.kvs[0]?.value.equals(this.#fence(next)))
      throw lostLeadership();
    this.#count = next;
    for (const { key, value } of this.#loaded ? operations : []) {
      if (value) this.#loaded!.set(key, value);
      else this.#loaded!.delete(key);
    }
  }

  /** Each new leader resets the fence, so with the fence intact, a leader's key can only be this one's. */
  #guards(): ICompare[] {
    return [
      { key: Buffer.from(this.#prefixes.group + LEADER), target: 'Version', result: 'Greater', version: 0 },
      { key: this.#key(FENCE), target: 'Value', result: 'Equal', value: this.#fence(this.#count) },
    ];
  }

  #translate({ key, value }: Operation): IRequestOp {
    if (value) return { request_put: { key: this.#key(key), value: asBuffer(value) } };
    return {
      request_delete_range: key === STAGE ? under(this.#prefixes.data + STAGE) : { key: this.#key(key) },
    };
  }

  #fenceAt(count: number): IRequestOp {
    return { request_put: { key: this.#key(FENCE), value: this.#fence(count) } };
  }

  #fence(count: number): Buffer {
    return Buffer.from(`${this.#lease.id}/${count}`);
  }

  #key(name: string): Buffer {
    return Buffer.from(this.#prefixes.data + name);
  }
}

function lostLeadership(): ShoalError {
  return new ShoalError('UNAVAILABLE', 'this master no longer leads');
}
