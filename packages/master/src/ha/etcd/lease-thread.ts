// Holds a lease for each port that the main thread sends, for as long as that thread shows signs of life.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { messageOf } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { abortable, seconds, Wakeup } from '#common/runtime/waiting';
import { Etcd } from './etcd.ts';
import type { KeeperOptions, LeaseEvent } from './lease-keeper.ts';
import { Lease } from './lease.ts';

/** Several times what a takeover costs, and short enough that one still fits within the default `rss.rpc.timeout`. */
const STUCK_MS = 20_000;

const { endpoints, pems } = workerData as KeeperOptions;
const etcd = new Etcd(endpoints, pems);

async function hold(port: MessagePort, tell: (message: LeaseEvent) => void): Promise<never> {
  const pulses = new Wakeup(systemClock);
  const closed = new AbortController();
  port.on('message', pulses.notify.bind(pulses)).on('close', closed.abort.bind(closed));
  const lease = await Lease.grant(etcd);
  tell({ event: 'granted', id: lease.id });
  try {
    while (await abortable(pulses.wait(STUCK_MS, lease.signal), closed.signal));
    await lease.revoke();
    throw new Error(`this master's main thread was stuck for ${seconds(STUCK_MS)}`);
  } finally {
    lease.abandon('the main thread has left it');
  }
}

parentPort!.on('message', (port: MessagePort) => {
  const tell = (message: LeaseEvent): void => {
    port.postMessage(message);
  };
  hold(port, tell).catch((error: unknown) => {
    tell({ event: 'ended', reason: messageOf(error) });
  });
});
