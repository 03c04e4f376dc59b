import type { Method } from '#common/control/channel';
import { ShoalError } from '#common/errors';
import type { Clock } from '#common/runtime/clock';

/** Counts each user's calls, second by second. */
export class CallRate {
  readonly #clock: Clock;
  readonly #perSecond: number;
  readonly #counts = new Map<string, number>();
  #second = 0;

  constructor(clock: Clock, perSecond: number) {
    this.#clock = clock;
    this.#perSecond = perSecond;
  }

  /** The refusal is UNAVAILABLE, so that clients back off and try again. */
  count(user: string, method: Method): void {
    const second = Math.floor(this.#clock.now() / 1000);
    if (second !== this.#second) this.#counts.clear();
    this.#second = second;
    // Renewals are counted apart, or one busy job could make its user's others expire.
    const key = `${method === 'RenewApplication' ? 'r' : 'c'}${user}`;
    const count = (this.#counts.get(key) ?? 0) + 1;
    this.#counts.set(key, count);
    if (count <= this.#perSecond) return;
    const who = user ? `user ${JSON.stringify(user)} is` : 'clients are';
    throw new ShoalError(
      'UNAVAILABLE',
      `${who} making more than ${this.#perSecond} calls a second (rss.limit.callsPerSecond)`,
    );
  }
}
