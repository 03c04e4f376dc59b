import type { Receiver, Socket } from './network.ts';

/** Node 20 pads an abstract name with zeros and later versions do not, so it is given its full length here. */
const NAME_BYTES = 108;

export function socketName(incarnation: string): string {
  return `shoal-worker-${incarnation}`;
}

/** The name is in Linux's abstract namespace: it needs no file, goes with its process, and reaches as far as loopback. */
export function socketPath(name: string): string {
  return `\0${name}`.padEnd(NAME_BYTES, '-');
}

/**
 * Tries one way to connect, and takes the other if that fails before any byte has come. The peer always speaks first,
 * so writes wait until then. They are no more than the requests in flight.
 */
export function withFallback(receiver: Receiver, ways: readonly [Connector, Connector]): Socket {
  let waiting: Parameters<Socket['write']>[] | undefined = [];
  let held = true;
  const settle = (): void => {
    const writes = waiting ?? [];
    waiting = undefined;
    for (const write of writes) socket.write(...write);
  };
  let socket = ways[0]({
    target: () => receiver.target(),
    received(buffer, length) {
      if (waiting) settle();
      return receiver.received(buffer, length);
    },
    closed(error) {
      if (!waiting) receiver.closed(error);
      else {
        socket = ways[1](receiver);
        socket.hold(held);
        settle();
      }
    },
  });
  return {
    write: (...write) => void (waiting?.push(write) ?? socket.write(...write)),
    resume: () => socket.resume(),
    hold: (now) => socket.hold((held = now)),
    close() {
      socket.close();
      settle();
    },
  };
}

type Connector = (receiver: Receiver) => Socket;
