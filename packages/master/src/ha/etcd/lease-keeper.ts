import { once, setMaxListeners } from 'node:events';
import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import { ShoalError } from '#common/errors';
import { every, systemClock } from '#common/runtime/clock';
import { abortable } from '#common/runtime/waiting';
import type { Pems } from '#common/security/tls';
import type { Etcd } from './etcd.ts';
import { type HeldLease, revokeLease } from './lease.ts';

const PULSE_MS = 500;

export interface KeeperOptions {
  readonly endpoints: readonly string[];
  readonly pems: Pems;
}

/** What the thread says of one lease, on a port of its own. The main thread answers with pulses. */
export type LeaseEvent =
  { readonly event: 'granted'; readonly id: string } | { readonly event: 'ended'; readonly reason: string };

/** Takes and renews a master's leases in a thread, so that a long step on the main one causes no takeover. */
export class LeaseKeeper {
  readonly #etcd: Etcd;
  readonly #thread: Worker;

  /** `etcd` is the main thread's connection to the plan's endpoints. */
  constructor(etcd: Etcd, workerData: KeeperOptions) {
    this.#etcd = etcd;
    // An error in the thread has no listener, so it ends the master as any crash does.
    this.#thread = new Worker(new URL('lease-thread.js', import.meta.url), { workerData });
  }

  async grant(): Promise<HeldLease> {
    const { port1: port, port2: theirs } = new MessageChannel();
    this.#thread.postMessage(theirs, [theirs]);
    const ended = new AbortController();
    const { signal } = ended;
    setMaxListeners(0, signal);
    const abandon = (reason: string): void => {
      ended.abort(new ShoalError('UNAVAILABLE', reason));
    };
    pulseUntil(port, signal);
    port.on('message', (message: LeaseEvent) => {
      if (message.event === 'ended') abandon(message.reason);
    });
    // The thread's request has a deadline, and its failure aborts the signal.
    const [{ id }] = (await abortable(once(port, 'message'), signal)) as [{ id: string }];
    const lease = { id, signal, abandon, revoke: (): Promise<void> => revokeLease(this.#etcd, lease) };
    return lease;
  }

  async close(): Promise<void> {
    await this.#thread.terminate();
  }
}

/** The thread stops renewing when the port closes, or when the pulses stay away. */
function pulseUntil(port: MessagePort, signal: AbortSignal): void {
  const pulse = every(systemClock, PULSE_MS, () => {
    port.postMessage(undefined);
  });
  signal.addEventListener('abort', () => {
    pulse.cancel();
    port.close();
  });
}
