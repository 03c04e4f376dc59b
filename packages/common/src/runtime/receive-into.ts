// Node offers `onread`, which receives straight into our buffers, only on outgoing sockets. An accepted socket gets it
// by having the same fields set. That is private API, so it is confined to this file and probed before use.
import { once } from 'node:events';
import net from 'node:net';
import { deferred, ignore } from './waiting.ts';

interface Internals extends Record<symbol, unknown> {
  _handle: { useUserBuffer(buffer: Uint8Array): void };
}

export interface OnRead extends net.OnReadOpts {
  readonly buffer: () => Uint8Array;
  readonly callback: (length: number, buffer: Uint8Array) => boolean;
}

/** The socket, plain or TLS, must not have delivered anything yet. */
export function receiveInto(accepted: net.Socket, { buffer, callback }: OnRead): void {
  const socket = accepted as unknown as Internals;
  const symbols = Object.getOwnPropertySymbols(accepted);
  const first = buffer();
  for (const [name, value] of Object.entries({ kBuffer: first, kBufferGen: buffer, kBufferCb: callback })) {
    const field = symbols.find(({ description }) => description === name);
    if (!field) throw new Error(`this Node's sockets have no ${name}`);
    socket[field] = value;
  }
  socket._handle.useUserBuffer(first);
}

/** Says whether an accepted socket really receives into a given buffer on this version of Node. */
export async function canReceiveInto(): Promise<boolean> {
  const server = net.createServer({ pauseOnConnect: true });
  const sockets: net.Socket[] = [];
  const outcome = deferred<boolean>();
  const timer = setTimeout(outcome.resolve, 5000, false);
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address() as net.AddressInfo;
    sockets.push(net.connect(port, '127.0.0.1').on('error', ignore).end('!'));
    const [accepted] = (await once(server, 'connection', { signal: AbortSignal.timeout(5000) })) as [
      net.Socket,
    ];
    sockets.push(accepted);
    const buffer = Buffer.alloc(1);
    const callback = (): boolean => {
      outcome.resolve(buffer.toString() === '!');
      return true;
    };
    receiveInto(accepted.on('error', ignore), { buffer: () => buffer, callback });
    accepted.resume();
    return await outcome.promise;
  } catch {
    return false;
  } finally {
    clearTimeout(timer);
    for (const socket of sockets) socket.destroy();
    server.close();
  }
}
