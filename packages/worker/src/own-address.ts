import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import type { Address } from '#common/address';
import { messageOf, ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { sleep } from '#common/runtime/waiting';

const RETRY_MS = 1000;

/** The local address from which a master is reached. It waits for a name that does not resolve yet. */
export async function addressToward(
  masters: readonly Address[],
  timeoutMs: number,
  signal: AbortSignal,
): Promise<string> {
  for (const deadline = systemClock.now() + timeoutMs; ; await sleep(systemClock, RETRY_MS, signal)) {
    const routes = await Promise.allSettled(masters.map(routeTo));
    for (const route of routes) if (route.status === 'fulfilled') return route.value;
    if (systemClock.now() + RETRY_MS >= deadline) {
      const reasons = routes.map((route) => (route.status === 'rejected' ? messageOf(route.reason) : ''));
      throw new ShoalError(
        'UNAVAILABLE',
        `cannot find the master in rss.master.address: ${reasons.join('; ')}`,
      );
    }
  }
}

/** Connecting a UDP socket picks the route, and sends nothing. */
async function routeTo({ host, port }: Address): Promise<string> {
  const { address, family } = await lookup(host);
  const socket = createSocket(family === 6 ? 'udp6' : 'udp4');
  try {
    socket.connect(port, address);
    await once(socket, 'connect');
    return socket.address().address;
  } finally {
    socket.close();
  }
}
