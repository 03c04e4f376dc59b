import { LRUCache } from 'lru-cache';
import { ShoalError } from '#common/errors';

const WINDOW_MS = 60_000;

/** Limits failed tries for each key. A try counts from its start, so that many at once gain nothing. */
export class Guesses {
  readonly #counts = new LRUCache<string, { tries: number }>({ max: 10_000, ttl: WINDOW_MS });
  readonly #limit: number;
  readonly #what: string;

  constructor(limit: number, what: string) {
    this.#limit = limit;
    this.#what = what;
  }

  /** Only a refusal of the caller's proof stays counted. */
  async attempt<T>(key: string, check: () => Promise<T>): Promise<T> {
    const count = this.#counts.get(key) ?? { tries: 0 };
    if (count.tries >= this.#limit)
      throw new ShoalError('LIMIT_EXCEEDED', `too many failed sign-ins ${this.#what}: wait a minute`);
    if (count.tries++ === 0) this.#counts.set(key, count);
    let wasWrong = false;
    try {
      return await check();
    } catch (error) {
      wasWrong = error instanceof ShoalError && error.code === 'UNAUTHENTICATED';
      throw error;
    } finally {
      if (!wasWrong) count.tries--;
    }
  }
}
