import type { Process, World } from './world.ts';

/** One end of a connection. */
export interface End {
  readonly process: Process;
  readonly peer: End;
  /** The hosts that opened and accepted the connection. */
  readonly route: string;
  open: boolean;
  paused: boolean;
  /** Gives what it could not take before it paused. */
  receive: (bytes: Buffer) => Buffer | undefined;
  hangUp: (reason: string) => void;
  /** What is on its way to this end. A string is the end of the connection. */
  readonly inbox: (Buffer | string)[];
  busy: boolean;
  /** The peer's writes that wait for this end to read, as they do once the system's buffers are full. */
  readonly blocked: (() => void)[];
}

/** The frames that the system's buffers take from a writer whose peer is not reading. */
const BUFFERED = 2;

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
    return this.#hold(`${a}|${b}`);
  }

  /** Holds the connections that one host opens to another, as a firewall does. Those of the other host work. */
  cutOneWay(from: string, to: string) {
    return this.#hold(`${from}>${to}`);
  }

  delay() {
    const { dice } = this.#world;
    return this.latencyMs * (dice.chance(0.02) ? 20 : 1) * (0.1 + dice.fraction());
  }

  connect(from: Process, to: Process): [End, End] {
    const [near, far] = [from, to].map((process) => {
      const route = `${from.host}>${to.host}`;
      const end = {
        process,
        route,
        open: true,
        paused: false,
        busy: false,
        inbox: [],
        blocked: [],
      } as unknown as End;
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

  /** Calls back once the peer has taken all but the last few frames, or the connection has ended. */
  whenSent(from: End, sent: () => void) {
    if (from.open && from.peer.open && from.peer.inbox.length > BUFFERED) from.peer.blocked.push(sent);
    else sent();
  }

  close(end: End, reason = 'the peer closed the connection') {
    this.send(end, reason);
    end.open = false;
    this.ends.delete(end);
    for (const one of [end, end.peer]) this.#unblock(one);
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
      if (!end.open || end.paused || this.#cuts.has(end.route)) return;
      if (this.isCut(end.process.host, end.peer.process.host)) return;
      const item = end.inbox.shift()!;
      if (typeof item === 'string') {
        this.close(end);
        end.hangUp(item);
        return;
      }
      const rest = end.receive(item);
      if (rest) end.inbox.unshift(rest);
      if (end.inbox.length <= BUFFERED) this.#unblock(end);
      // What was sent together mostly arrives together.
      end.busy = end.inbox.length > 0;
      if (end.busy) end.process.after(this.#world.dice.chance(0.2) ? this.delay() : 0, step);
    };
    end.process.after(this.delay(), step);
  }

  #hold(cut: string) {
    this.#cuts.add(cut);
    return () => {
      this.#cuts.delete(cut);
      for (const end of this.ends) this.deliver(end);
    };
  }

  #unblock(end: End) {
    for (const sent of end.blocked.splice(0)) end.peer.process.after(0, sent);
  }
}
