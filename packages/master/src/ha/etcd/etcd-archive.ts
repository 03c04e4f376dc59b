import type { ICompare, IRangeRequest, IRequestOp } from 'etcd3';
import { asBuffer } from '#common/control/grpc-channel';
import { ShoalError } from '#common/errors';
import type { Archive } from '../../history/archive.ts';
import type { Change } from '../../store/key-value-store.ts';
import { type Etcd, type Request, under } from './etcd.ts';
import type { HeldLease } from './lease.ts';
import { inTransactions } from './transactions.ts';

/** A group's history, for one term of one leader. It has no part in the fence, so no write of the state queues behind it. */
export class EtcdArchive implements Archive {
  readonly #etcd: Etcd;
  readonly #prefix: string;
  readonly #leaderKey: Buffer;
  readonly #lease: HeldLease;

  constructor(etcd: Etcd, prefix: string, leaderKey: string, lease: HeldLease) {
    this.#etcd = etcd;
    this.#prefix = prefix;
    this.#leaderKey = Buffer.from(leaderKey);
    this.#lease = lease;
  }

  async get(key: string): Promise<Uint8Array | undefined> {
    return (await this.#read({ key: this.#key(key) }))[0]?.[1];
  }

  page(folder: string, after: string, limit: number): Promise<[string, Uint8Array][]> {
    return this.#read({ ...under(this.#prefix + folder), key: this.#key(`${after}\0`), limit });
  }

  async write(changes: readonly Change[]): Promise<void> {
    const leads: ICompare = { key: this.#leaderKey, target: 'Lease', result: 'Equal', lease: this.#lease.id };
    for (const some of inTransactions(changes)) {
      const success = some.map(({ key, value }): IRequestOp =>
        value
          ? { request_put: { key: this.#key(key), value: asBuffer(value) } }
          : { request_delete_range: { key: this.#key(key) } },
      );
      const { succeeded } = await this.#ask((client, options) =>
        client.kv.txn({ compare: [leads], success }, options),
      );
      if (!succeeded) throw new ShoalError('UNAVAILABLE', 'this master no longer leads');
    }
  }

  async #read(request: IRangeRequest): Promise<[string, Uint8Array][]> {
    const { kvs } = await this.#ask((client, options) => client.kv.range(request, options));
    return kvs.map(({ key, value }) => [key.toString().slice(this.#prefix.length), value]);
  }

  #ask<T>(request: Request<T>): Promise<T> {
    return this.#etcd.repeat(request, this.#lease.signal);
  }

  #key(name: string): Buffer {
    return Buffer.from(this.#prefix + name);
  }
}
