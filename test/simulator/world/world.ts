import { firstIndex } from '#common/collections';
import type { Clock } from '#common/runtime/clock';
import { Dice } from '../../support/dice.ts';

const EPOCH = Date.UTC(2030, 0, 1);

interface Event {
  readonly at: number;
  readonly action: () => void;
}

/** Virtual time. Events run one at a time, each followed by all the promise callbacks that it sets off. */
export class World {
  readonly dice: Dice;
  now = 0;
  events = 0;
  /** Latest first, so that the next is popped. */
  readonly #queue: Event[] = [];

  constructor(seed: number) {
    this.dice = new Dice(seed);
  }

  after(delayMs: number, action: () => void) {
    const event = { at: this.now + Math.max(0, delayMs), action };
    const place = () => firstIndex(this.#queue.length, (index) => this.#queue[index]!.at <= event.at);
    this.#queue.splice(place(), 0, event);
    return {
      cancel: () => {
        const index = event.at < this.now ? -1 : this.#queue.indexOf(event, place());
        if (index >= 0) this.#queue.splice(index, 1);
      },
    };
  }

  sleep(delayMs: number) {
    return new Promise<void>((resolve) => this.after(delayMs, resolve));
  }

  async until(what: string, condition: () => boolean, limitMs = 600_000, everyMs = 100) {
    for (const deadline = this.now + limitMs; !condition(); await this.sleep(everyMs)) {
      if (this.now > deadline) throw new Error(`waited ${limitMs} ms in vain for ${what}`);
    }
  }

  /** Moves time on until the story ends. One that outlasts the limit has hung. */
  async run<T>(story: () => Promise<T>, limitMs = 3_600_000): Promise<T> {
    const state = { over: false };
    const result = story().finally(() => (state.over = true));
    result.catch(() => undefined);
    for (let sameInstant = 0; ;) {
      // A tick runs only once the microtask queue is empty. Now and then the real event loop gets a turn too.
      await new Promise(++this.events % 4096 === 0 ? setImmediate : nextTick);
      if (state.over) return result;
      const event = this.#queue.pop();
      if (!event || event.at > limitMs) throw new Error(`hang: the story is not over at ${this.now} ms`);
      sameInstant = event.at === this.now ? sameInstant + 1 : 0;
      if (sameInstant > 1_000_000) throw new Error(`hang: time stands still at ${this.now} ms`);
      this.now = event.at;
      event.action();
    }
  }
}

function nextTick(resolve: (value: unknown) => void) {
  process.nextTick(resolve);
}

/** One run of a program. Nothing reaches it once it is killed, and everything waits while it is frozen. */
export class Process {
  readonly world: World;
  readonly host: string;
  readonly clock: Clock;
  alive = true;
  readonly onExit = new Set<() => void>();
  #held: (() => void)[] | undefined;

  constructor(world: World, host: string) {
    this.world = world;
    this.host = host;
    this.clock = {
      now: () => world.now,
      wallTime: () => EPOCH + world.now,
      nextTurn: (action) => void this.after(0, action),
      after: (delayMs, action) => {
        let cancelled = false;
        // Like Node's timers, it takes at least a millisecond.
        const timer = this.after(Math.max(1, delayMs), () => cancelled || action());
        return { cancel: () => ((cancelled = true), timer.cancel()) };
      },
    };
  }

  get frozen() {
    return this.#held !== undefined;
  }

  after(delayMs: number, action: () => unknown) {
    return this.world.after(delayMs, () => this.#run(action));
  }

  sleep(delayMs: number) {
    return new Promise<void>((resolve) => this.after(delayMs, resolve));
  }

  freeze() {
    this.#held ??= [];
  }

  thaw() {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const action of held) this.after(0, action);
  }

  kill() {
    this.alive = false;
    this.#held = undefined;
    for (const action of this.onExit) action();
    this.onExit.clear();
  }

  #run(action: () => unknown) {
    if (this.#held) this.#held.push(action);
    else if (this.alive) action();
  }
}
