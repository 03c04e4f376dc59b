import { once, setMaxListeners } from 'node:events';
import type { ILeaseKeepAliveResponse } from 'etcd3';
import { messageOf, ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { ignore, sleep } from '#common/runtime/waiting';
import type { Etcd } from './etcd.ts';

const TTL_SECONDS = 3;
const RENEW_EVERY_MS = 500;
const RETRY_MS = 100;
/** Longer than the lease, which a new etcd leader starts afresh. Safety rests on the fence, and not on this. */
const GIVE_UP_MS = 5000;

/** A master's presence in the group. The keys that are put with it go when it ends. */
export interface HeldLease {
  readonly id: string;
  /** Aborts once the lease is lost or given up. */
  readonly signal: AbortSignal;
  abandon(reason: string): void;
  revoke(): Promise<void>;
}

/** Saves the others the wait for it to run out, if etcd can be reached. */
export async function revokeLease(etcd: Etcd, lease: HeldLease): Promise<void> {
  lease.abandon('this master has given up its lease');
  await etcd
    .once((client, options) => client.leaseClient.leaseRevoke({ ID: lease.id }, options))
    .catch(ignore);
}

/** A lease that is renewed by the thread that took it. */
export class Lease implements HeldLease {
  readonly id: string;
  readonly #etcd: Etcd;
  readonly #ended = new AbortController();

  private constructor(etcd: Etcd, id: string) {
    this.#etcd = etcd;
    this.id = id;
    setMaxListeners(0, this.signal);
    this.#keep().catch((error: unknown) => {
      this.abandon(messageOf(error));
    });
  }

  static async grant(etcd: Etcd): Promise<Lease> {
    const { ID } = await etcd.once((client, options) =>
      client.leaseClient.leaseGrant({ TTL: TTL_SECONDS }, options),
    );
    return new Lease(etcd, ID);
  }

  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  abandon(reason: string): void {
    this.#ended.abort(new ShoalError('UNAVAILABLE', reason));
  }

  revoke(): Promise<void> {
    return revokeLease(this.#etcd, this);
  }

  async #keep(): Promise<never> {
    for (let renewedAt = systemClock.now(), pauseMs = RENEW_EVERY_MS; ;) {
      await sleep(systemClock, pauseMs, this.signal);
      const [renewal] = await Promise.allSettled([this.#renew()]);
      pauseMs = renewal.status === 'fulfilled' ? RENEW_EVERY_MS : RETRY_MS;
      if (renewal.status === 'rejected') {
        if (systemClock.now() - renewedAt > GIVE_UP_MS) throw renewal.reason;
      } else if (renewal.value > 0) renewedAt = systemClock.now();
      else throw new Error("this master's lease has run out");
    }
  }

  /** Gives the seconds that are left. */
  #renew(): Promise<number> {
    return this.#etcd.once(async (client, options) => {
      const stream = await client.leaseClient.leaseKeepAlive(options);
      stream.on('error', ignore).write({ ID: this.id });
      stream.end();
      const signal = AbortSignal.timeout(2 * RENEW_EVERY_MS + RETRY_MS);
      const [{ TTL }] = (await once(stream as unknown as NodeJS.EventEmitter, 'data', { signal })) as [
        ILeaseKeepAliveResponse,
      ];
      return Number(TTL);
    });
  }
}
