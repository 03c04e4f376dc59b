import type { Process, World } from './world.ts';

/** One end of a connection. */
export interface End {
  readonly process: Process;
  readonly peer: End;
  open: boolean;
  paused: boolean;
  /** Gives what it could not take before it paused. */
  receive: (bytes: Buffer) => Buffer | undefined;
  hangUp: (reason: string) => void;
  /** What is on its way to this end. A string is the end of the connection. */
  readonly inbox: (Buffer | string)[];
  busy: boolean;
}

/** Ordered connections between processes, with delay, partitions and resets. */
export class Wires {
  latencyMs = 1;
  readonly ends = new Set<End>();
  readonly #world: World;
  readonly #cuts = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  isCut(a: string, b: string) {
    return (
      this.#cuts.size > 0 &&
      a !== b &&
      [`${a}|${b}`, `${b}|${a}`, `${a}|*`, `${b}|*`].some((cut) => this.#cuts.has(cut))
    );
  }

  /** Holds all traffic between two hosts, or with `*` all of one, until the result is called. */
  cut(a: string, b = '*') {
    this.#cuts.add(`${a}|${b}`);
    return () => {
      this.#cuts.delete(`${a}|${b}`);
      for (const end of this.ends) this.deliver(end);
    };
  }

  delay() {
    const { dice } = this.#world;
    return this.latencyMs * (dice.chance(0.02) ? 20 : 1) * (0.1 + dice.fraction());
  }

  connect(from: Process, to: Process): [End, End] {
    const [near, far] = [from, to].map((process) => {
      const end = { process, open: true, paused: false, busy: false, inbox: [] } as unknown as End;
      this.ends.add(end);
      return end;
    }) as [End, End];
    Object.assign(near, { peer: far });
    Object.assign(far, { peer: near });
    return [near, far];
  }

  send(from: End, item: Buffer | string) {
    if (!from.open || !from.peer.open) return;
    from.peer.inbox.push(item);
    this.deliver(from.peer);
  }

  close(end: End, reason = 'the peer closed the connection') {
    this.send(end, reason);
    end.open = false;
    this.ends.delete(end);
  }

  /** Both ends fail, and what was on its way is lost. */
  reset(connection: End) {
    for (const end of [connection, connection.peer]) {
      end.inbox.splice(0, Infinity, 'ECONNRESET');
      end.paused = false;
      this.deliver(end);
    }
  }

  /** The system closes the sockets of a process that ends. */
  closeAllOf(process: Process) {
    for (const end of this.ends) if (end.process === process) this.close(end, 'ECONNRESET');
  }

  deliver(end: End) {
    if (end.busy || end.inbox.length === 0) return;
    end.busy = true;
    const step = () => {
      end.busy = false;
      if (!end.open || end.paused || this.isCut(end.process.host, end.peer.process.host)) return;
      const item = end.inbox.shift()!;
      if (typeof item === 'string') {
        this.close(end);
        end.hangUp(item);
        return;
      }
      const rest = end.receive(item);
      if (rest) end.inbox.unshift(rest);
      // What was sent together mostly arrives together.
      end.busy = end.inbox.length > 0;
      if (end.busy) end.process.after(this.#world.dice.chance(0.2) ? this.delay() : 0, step);
    };
    end.process.after(this.delay(), step);
  }
}
