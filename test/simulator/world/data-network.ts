import { type Address, formatAddress } from '#common/address';
import type { Network, Receiver, Socket } from '#common/runtime/network';
import type { End, Wires } from './wires.ts';
import { Process, type World } from './world.ts';

type Accept = (open: (receiver: Receiver) => Socket) => void;

/** May change a frame on its way, or reset its connection. */
export type Tap = (frame: Buffer, from: End) => void;

/** The data connections of all processes. Bytes arrive in pieces of any size. */
export class DataNetwork {
  tap: Tap | undefined;
  readonly #world: World;
  readonly #wires: Wires;
  readonly #listeners = new Map<string, { process: Process; accept: Accept }>();
  #lastPort = 20_000;

  constructor(world: World, wires: Wires) {
    this.#world = world;
    this.#wires = wires;
  }

  of(process: Process): Network {
    return {
      connect: (address, receiver) => this.#connect(process, address, receiver),
      listen: ({ host, port }, accept) => {
        const address = { host, port: port || ++this.#lastPort };
        const close = () => void this.#listeners.delete(formatAddress(address));
        this.#listeners.set(formatAddress(address), { process, accept });
        process.onExit.add(close);
        return Promise.resolve({ port: address.port, close });
      },
    };
  }

  #connect(process: Process, address: Address, receiver: Receiver) {
    const listener = this.#listeners.get(formatAddress(address));
    const [near, far] = this.#wires.connect(
      process,
      listener?.process ?? new Process(this.#world, address.host),
    );
    if (!listener) this.#wires.close(far, 'ECONNREFUSED');
    else {
      far.paused = true;
      far.process.after(0, () => {
        if (!this.#listeners.has(formatAddress(address))) this.#wires.close(far, 'ECONNRESET');
        else listener.accept((accepted) => this.#socket(far, accepted));
      });
      far.hangUp = () => undefined;
    }
    return this.#socket(near, receiver);
  }

  #socket(end: End, receiver: Receiver): Socket {
    const { dice } = this.#world;
    const wires = this.#wires;
    // As in Node, the next target is chosen right after each read, even one that pauses.
    let target = receiver.target();
    end.hangUp = (reason) => receiver.closed(new Error(reason));
    end.receive = (bytes) => {
      for (let offset = 0; offset < bytes.length && end.open;) {
        const room = Math.min(target.length, bytes.length - offset);
        const length = dice.chance(0.1) ? dice.between(1, room) : room;
        target.set(bytes.subarray(offset, (offset += length)));
        end.paused = !receiver.received(target, length);
        target = receiver.target();
        if (end.paused || (length < room && dice.chance(0.5)))
          return offset < bytes.length ? bytes.subarray(offset) : undefined;
      }
      return undefined;
    };
    const resume = () => {
      end.paused = false;
      wires.deliver(end);
    };
    resume();
    return {
      // The bytes are taken later, so that a buffer reused too soon shows.
      write: (parts, written) =>
        void end.process.after(0, () => {
          const frame = Buffer.concat(parts as Uint8Array[]);
          if (end.open) this.tap?.(frame, end);
          wires.send(end, frame);
          if (written) wires.whenSent(end, written);
        }),
      resume,
      hold: () => undefined,
      close: () => wires.close(end),
    };
  }
}
