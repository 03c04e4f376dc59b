import type { Method } from '#common/control/channel';
import { ShoalError } from '#common/errors';
import type { Clock } from '#common/runtime/clock';
import type { LiveSettings } from '#common/settings/live';

/** Else one busy job could make its user's others expire, a low limit could not be raised, and strangers could hold up masters. */
const COUNTED_APART: readonly Method[] = ['RenewApplication', 'SetSetting', 'ReplaceMember'];

/** Counts each user's calls, second by second. */
export class CallRate {
  readonly #clock: Clock;
  readonly #live: LiveSettings;
  readonly #counts = new Map<string, number>();
  #second = 0;

  constructor(clock: Clock, live: LiveSettings) {
    this.#clock = clock;
    this.#live = live;
  }

  /** The refusal is UNAVAILABLE, so that clients back off and try again. */
  count(user: string, method: Method): void {
    const second = Math.floor(this.#clock.now() / 1000);
    if (second !== this.#second) this.#counts.clear();
    this.#second = second;
    const key = `${COUNTED_APART.includes(method) ? method : ''}/${user}`;
    const count = (this.#counts.get(key) ?? 0) + 1;
    this.#counts.set(key, count);
    const perSecond = this.#live.get('limit.callsPerSecond');
    if (count <= perSecond) return;
    const who = user ? `user ${JSON.stringify(user)} is` : 'clients are';
    throw new ShoalError(
      'UNAVAILABLE',
      `${who} making more than ${perSecond} calls a second (rss.limit.callsPerSecond)`,
    );
  }
}
