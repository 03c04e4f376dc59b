import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

export interface Relay {
  /** It passes nothing more on, and leaves every socket open. */
  readonly silence: () => void;
  /** It closes every connection, and each new one too, until `restore`. */
  readonly cut: () => void;
  readonly restore: () => void;
}

/** Carries some ports of another loopback address to 127.0.0.1. */
export async function relay(host: string, ports: readonly number[]): Promise<Relay> {
  const sockets: Socket[] = [];
  const closeAll = (): void => sockets.splice(0).forEach((socket) => socket.destroy());
  let state: 'open' | 'silent' | 'cut' = 'open';
  for (const port of ports) {
    const server = createServer((near) => {
      const pair = state === 'open' ? [near, connect(port, '127.0.0.1')] : [near];
      for (const socket of pair) sockets.push(socket.on('error', () => socket.destroy()));
      if (pair[1]) near.pipe(pair[1]).pipe(near);
      if (state === 'cut') closeAll();
    });
    await once(server.listen(port, host), 'listening');
    onTestFinished(() => void server.close());
  }
  onTestFinished(closeAll);
  return {
    silence() {
      state = 'silent';
      for (const socket of sockets) socket.unpipe();
    },
    cut() {
      state = 'cut';
      closeAll();
    },
    restore: () => void (state = 'open'),
  };
}
