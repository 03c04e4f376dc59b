// Node offers `onread`, which receives straight into our buffers, only on outgoing sockets. An accepted socket
// gets it by having its handle moved into a new socket. That is private API, so it is confined to this file
// and probed before use.
import { once } from 'node:events';
import net from 'node:net';
import { deferred, ignore } from './waiting.ts';

interface WithHandle {
  _handle: unknown;
}

/** `accepted` must come from a server with `pauseOnConnect`, and is of no use afterwards. */
export function adoptSocket(accepted: net.Socket, onread: net.OnReadOpts): net.Socket {
  const donor = accepted as unknown as WithHandle;
  const options = { handle: donor._handle, onread, readable: true, writable: true };
  const socket = new net.Socket(options);
  donor._handle = null;
  accepted.destroy();
  return socket;
}

/** Whether an adopted socket really receives into a given buffer on this version of Node. */
export async function canAdoptSockets(): Promise<boolean> {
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
    sockets.push(adoptSocket(accepted, { buffer, callback }).on('error', ignore));
    return await outcome.promise;
  } catch {
    return false;
  } finally {
    clearTimeout(timer);
    for (const socket of sockets) socket.destroy();
    server.close();
  }
}
