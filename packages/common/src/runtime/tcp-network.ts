import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import type { Tls } from '../security/tls.ts';
import { FileSender } from './file-sender.ts';
import type { Listener, Network, Receiver, Route, Socket } from './network.ts';
import { type OnRead, receiveInto } from './receive-into.ts';
import { TlsSender } from './tls-sender.ts';
import { socketPath, withFallback } from './unix-socket.ts';
import { ignore } from './waiting.ts';

/** How accepted sockets receive: into the receiver's buffers, or into Node's with one more copy. */
export type ReceiveMode = 'onread' | 'data';

export class TcpNetwork implements Network {
  readonly #mode: ReceiveMode;
  readonly #tls: Tls | undefined;

  constructor(mode: ReceiveMode = 'data', security?: Tls) {
    this.#mode = mode;
    this.#tls = security;
  }

  connect({ host, port, socket }: Route, receiver: Receiver): Socket {
    const dial = (target: { host: string; port: number } | { path: string }, to: Receiver): Socket => {
      const options = { ...target, onread: onread(to) };
      const opened = this.#tls
        ? tls.connect({ ...options, ...this.#tls.clientOptions(host) })
        : net.connect(options);
      return wrap(opened.setNoDelay(), to);
    };
    const overTcp = dial.bind(null, { host, port });
    return socket
      ? withFallback(receiver, [dial.bind(null, { path: socketPath(socket) }), overTcp])
      : overTcp(receiver);
  }

  async listen(
    { host, port, socket }: Route,
    accept: (open: (receiver: Receiver) => Socket) => void,
    maxConnections = Infinity,
  ): Promise<Listener> {
    const options = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };
    const take = (accepted: net.Socket): void => {
      accept((receiver) => wrap(this.#start(accepted, receiver), receiver));
    };
    const start = async (where: net.ListenOptions): Promise<net.Server> => {
      const server = this.#tls
        ? this.#tls.keepCurrent(tls.createServer({ ...options, ...this.#tls.serverOptions() }, take))
        : net.createServer({ ...options, pauseOnConnect: true }, take);
      server.maxConnections = maxConnections;
      await once(server.listen({ ...where, backlog: 4096 }), 'listening');
      // A failed accept, as when descriptors run out, shows at the peer as a failed connection.
      return server.on('error', ignore);
    };
    const tcp = await start({ host, port });
    // Without it, clients on this host fall back to TCP.
    const unix = socket ? await start({ path: socketPath(socket) }).catch(() => undefined) : undefined;
    return {
      port: (tcp.address() as net.AddressInfo).port,
      close() {
        tcp.close();
        unix?.close();
      },
    };
  }

  #start(accepted: net.Socket, receiver: Receiver): net.Socket {
    if (this.#mode === 'onread') receiveInto(accepted, onread(receiver));
    accepted.on('data', (data: Buffer) => {
      if (!receiver.received(data, data.length)) accepted.pause();
    });
    return accepted.resume();
  }
}

function onread(receiver: Receiver): OnRead {
  return { buffer: () => receiver.target(), callback: (length, buffer) => receiver.received(buffer, length) };
}

function wrap(socket: net.Socket, receiver: Receiver): Socket {
  let open = true;
  const end = (error: Error): void => {
    if (!open) return;
    open = false;
    socket.destroy();
    receiver.closed(error);
  };
  const hangUp = (): void => {
    end(new Error('the peer closed the connection'));
  };
  socket.on('error', end).on('end', hangUp).on('close', hangUp);
  const writeBytes = (parts: readonly Uint8Array[], written?: () => void): void => {
    socket.cork();
    parts.forEach((part, index) => socket.write(part, index === parts.length - 1 ? written : undefined));
    socket.uncork();
  };
  const sendsFiles = !(socket instanceof tls.TLSSocket);
  const sender: Pick<Socket, 'write'> = sendsFiles
    ? new FileSender(socket, writeBytes)
    : new TlsSender(writeBytes);
  return {
    sendsFiles,
    write: (parts, written) => sender.write(parts, written),
    resume: () => void socket.resume(),
    hold: (held) => void (held ? socket.ref() : socket.unref()),
    close() {
      open = false;
      socket.destroy();
    },
  };
}
