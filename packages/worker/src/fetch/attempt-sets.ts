import { LRUCache } from 'lru-cache';
import { ShoalError } from '#common/errors';
import { ATTEMPT_BYTES, digestOf } from '#common/protocol/ids';
import { checkInteger, MAX_MAPS } from '#common/protocol/limits';
import { type AttemptSet, required } from '#common/protocol/messages';

/** Each attempt's index in its set. */
export type Attempts = ReadonlyMap<string, number>;

/** Nothing says when a set's shuffle has gone, so a stream of tiny shuffles leaves this many behind. */
const MAX_SETS = 2048;

/** The sets of attempts that readers have sent, so that they can name them by digest afterwards. */
export class AttemptSets {
  readonly #sets = new LRUCache<string, Attempts>({
    max: MAX_SETS,
    maxSize: MAX_MAPS + MAX_SETS,
    sizeCalculation: ({ size }) => size + 1,
  });

  resolve(field: AttemptSet | null): Attempts {
    const { digest, attempts } = required(field, 'attempts');
    const known = this.#sets.get(digest);
    if (known) return known;
    if (!attempts)
      throw new ShoalError('CONFLICT', 'this worker does not know the set of attempts: send it whole');
    checkInteger('the number of attempts', attempts.length / ATTEMPT_BYTES, 0, MAX_MAPS);
    if (digestOf(attempts) !== digest) {
      throw new ShoalError('INVALID_ARGUMENT', 'a set of attempts does not match its digest');
    }
    const set = new Map<string, number>();
    for (let at = 0; at < attempts.length; at += ATTEMPT_BYTES) {
      set.set(attempts.toString('hex', at, at + ATTEMPT_BYTES), at / ATTEMPT_BYTES);
    }
    this.#sets.set(digest, set);
    return set;
  }
}
